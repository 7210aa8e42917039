// Draw zones, write rules as sentences, and set the pixel size from a known distance.
import { allowReplay } from "./replay.js";
import { Viewer, onChoice } from "./viewer.js";
import { showZones } from "./zones.js";

const REST = "rest";
const CLICK_PX = 5;
const CLOSING_PX = 12;
const ADVICE = {
  rectangle: "Drag over the part to add a zone.",
  polygon: "Click each corner, and then the first one again. Esc starts over.",
  ruler: "Click two points whose distance you know. Zoom in to place them exactly.",
  pan: "Scroll or pinch to zoom, drag to pan.",
};

const viewer = new Viewer(document.querySelector(".viewer"));
const form = document.getElementById("specification");
const [pixel, marked] = ["pixel", "marked"].map((id) => document.getElementById(id));
const { specification, outlines, fixed, trained_pixel_mm: trainedPixel } = JSON.parse(form.dataset.editing);
const stored = (specification.zone ?? []).map((zone) => ({ ...zone, lines: outlines[zone.name] }));
const rest = stored.find(({ name }) => name === REST) ?? { name: REST };
const zones = stored.filter((zone) => zone !== rest);
// A rule holds its zone itself, so that it follows a change of name.
const rules = (specification.allow ?? []).map((rule) => ({ ...rule, zone: [...zones, rest].find(({ name }) => name === rule.zone) }));
const outdate = allowReplay(form, () => ({ specification: written() }));
let tool = "rectangle";
let points = [];
let pressed = null;

function written() {
  const kept = rest.ignore || rest.limit ? [...zones, rest] : zones;
  return {
    pixel_size_mm: pixel.valueAsNumber || undefined,
    zone: kept.map((zone) => ({ ...zone, lines: undefined, limit: zone.ignore ? undefined : zone.limit })),
    allow: rules.map((rule) => ({ ...rule, zone: rule.zone?.name })),
  };
}

function remove(list, item) {
  list.splice(list.indexOf(item), 1);
  // Without its zone, a rule would allow defects anywhere.
  for (const rule of rules.filter(({ zone }) => zone === item)) remove(rules, rule);
  rebuild();
}

function sentence(template, record, list) {
  const row = document.getElementById(template).content.firstElementChild.cloneNode(true);
  for (const field of row.querySelectorAll("[data-field]")) {
    const key = field.dataset.field;
    if (key === "type" && record.type && ![...field.options].some(({ value }) => value === record.type)) field.add(new Option(record.type));
    if (key !== "zone") field.value = record[key] ?? "";
    field.oninput = () => {
      const text = field.value.trim();
      if (key === "zone") record.zone = [...zones, rest][field.selectedIndex - 1];
      else if (key === "ignore") record.ignore = Boolean(text);
      else record[key] = text === "" ? undefined : field.type === "number" ? Number(text) : text;
      update();
    };
  }
  row.querySelector("[data-remove]").onclick = () => remove(list, record);
  for (const part of row.querySelectorAll(record === rest ? "[data-drawn], [data-remove]" : "[data-rest]")) part.remove();
  return Object.assign(row, { record });
}

function rebuild() {
  document.getElementById("zones").replaceChildren(...[...zones, rest].map((zone) => sentence("zone", zone, zones)));
  document.getElementById("rules").replaceChildren(...rules.map((rule) => sentence("rule", rule, rules)));
  update();
}

function update() {
  for (const row of document.getElementById("zones").children) {
    row.querySelector("[data-field=ignore]").value = row.record.ignore ? "true" : "";
    row.querySelector("[data-limited]").hidden = Boolean(row.record.ignore);
  }
  const unit = pixel.valueAsNumber || trainedPixel ? "mm" : "px";
  for (const row of document.getElementById("rules").children) {
    const choice = row.querySelector("[data-field=zone]");
    const names = ["anywhere", ...zones.map(({ name }) => `in ${name ?? ""}`), "outside all zones"];
    choice.replaceChildren(...names.map((name) => new Option(name)));
    choice.selectedIndex = [...zones, rest].indexOf(row.record.zone) + 1;
    const parts = [...row.querySelectorAll("[data-unit]")];
    const given = parts.filter((part) => part.querySelector("input").value).map((part) => part.dataset.unit);
    for (const part of parts) part.hidden = part.dataset.unit !== unit && !given.includes(part.dataset.unit);
  }
  form.dataset.json = JSON.stringify({ specification: written() });
  outdate();
  draw();
}

function draw() {
  showZones(viewer, [...fixed, ...zones, { sketch: true, lines: points.length ? [points] : [] }]);
}

function addZone(polygon) {
  let number = zones.length + 1;
  while (zones.some(({ name }) => name === `zone ${number}`)) number += 1;
  zones.push({ name: `zone ${number}`, polygon, lines: [polygon] });
  points = [];
  rebuild();
  [...form.querySelectorAll("[data-field=name]")].at(-1).select();
}

const distance = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]);

function mark(point) {
  if (tool === "polygon" && points.length > 2 && distance(point, points[0]) * viewer.scale < CLOSING_PX) return addZone(points);
  points = tool === "ruler" && points.length === 2 ? [point] : [...points, point];
  marked.hidden = !(tool === "ruler" && points.length === 2 && distance(...points) > 0);
  if (!marked.hidden) {
    marked.querySelector("output").textContent = distance(...points).toFixed(1);
    Object.assign(marked.querySelector("input"), { value: "" }).focus();
  }
  draw();
}

function choose(chosen) {
  [tool, points, marked.hidden] = [chosen.tool, [], true];
  const box = ([x, y, width, height]) => addZone([[x, y], [x + width - 1, y], [x + width - 1, y + height - 1], [x, y + height - 1]]);
  viewer.setDrawing(tool === "rectangle" ? box : null);
  viewer.port.classList.toggle("drawing", tool !== "pan");
  form.querySelector("[data-box-middle]").disabled = tool !== "rectangle";
  document.getElementById("advice").textContent = ADVICE[tool];
  draw();
}

viewer.port.addEventListener("pointerdown", ({ clientX, clientY }) => (pressed = [clientX, clientY]));
viewer.port.addEventListener("click", ({ clientX, clientY }) => {
  if (!["polygon", "ruler"].includes(tool) || distance(pressed ?? [], [clientX, clientY]) > CLICK_PX) return;
  const { left, top } = viewer.stage.getBoundingClientRect();
  mark([clientX - left, clientY - top].map((at) => Math.round(10 * (at / viewer.scale - 0.5)) / 10));
});
addEventListener("keydown", ({ key }) => key === "Escape" && choose({ tool }));
// Enter in a sentence must not put a half-written specification to use.
form.addEventListener("keydown", (event) => event.key === "Enter" && event.target.matches("input") && event.preventDefault());
marked.querySelector("input").oninput = ({ target }) => {
  if (!(target.valueAsNumber > 0)) return;
  pixel.value = Number((target.valueAsNumber / distance(...points)).toPrecision(5));
  update();
};
pixel.value = specification.pixel_size_mm ?? "";
pixel.oninput = update;
document.getElementById("add-rule").onclick = () => rules.push({}) && rebuild();
onChoice("[data-tool]", choose);
choose({ tool });
rebuild();
