// Show what each position of the limit would have done to the stored results.
import { allowReplay } from "./replay.js";

const form = document.getElementById("limit");
const slider = form.elements.limit_scale;
const chart = form.querySelector(".chart");
const { first, at, defects, good } = JSON.parse(form.dataset.effects);
const unmoved = slider.valueAsNumber;
const escapesAt = (limit) => defects.filter((score) => score < limit).length;

function show() {
  const limit = slider.valueAsNumber;
  if (!at) return (form.querySelector("output").textContent = limit.toFixed(2));
  const effect = at[Math.round(100 * limit) - first];
  const figures = {
    ...effect,
    limit: limit.toFixed(2),
    rejected: effect.total ? `${((100 * effect.rejected) / effect.total).toFixed(1)}%` : "–",
    escapes: escapesAt(limit),
    false_rejects: good.filter((score) => score >= limit).length,
  };
  for (const each of form.querySelectorAll("[data-shows]")) {
    each.textContent = figures[each.dataset.shows].toLocaleString("en");
  }
  const save = form.querySelector(".primary");
  if (save) save.disabled = limit === unmoved;
  document.getElementById("escapes").hidden = figures.escapes <= escapesAt(Number(slider.defaultValue));
  if (chart?.matches(".drawn")) {
    const line = { color: "#16202c", width: 2 };
    Plotly.relayout(chart, { shapes: [{ type: "line", x0: limit, x1: limit, yref: "paper", y0: 0, y1: 1, line }] });
  }
}

if (document.getElementById("replay")) slider.oninput = allowReplay(form, () => ({ limit_scale: slider.valueAsNumber }));
slider.addEventListener("input", show);
show();
if (chart) import("./charts.js").then(({ drawn }) => drawn).then(show);
