// One part: its layers, its regions and their types, and the boxing of defects that were missed.
import { Viewer, boxOf, onChoice } from "./viewer.js";
import { showZones } from "./zones.js";

if (document.querySelector(".stage")) {
  const viewer = new Viewer(document.querySelector(".viewer"));
  onChoice("[data-layer]", ({ layer }) => viewer.setLayer(layer));
  document.querySelector("[data-boxes]").onchange = ({ target }) => viewer.port.classList.toggle("bare", !target.checked);
  for (const button of document.querySelectorAll("[data-show]")) {
    button.onclick = () => {
      const box = boxOf(button.dataset.show);
      // A speck is judged by what lies around it.
      viewer.show(box, Math.min(0.4, Math.max(box[2], box[3]) / 100));
    };
  }
  const { zones } = viewer.port.dataset;
  if (zones) fetch(zones).then(async (answer) => answer.ok && showZones(viewer, (await answer.json()).zones));
  if (document.getElementById("boxing")) allowBoxing(viewer, document.getElementById("boxing"));
}

function amend(form, values) {
  form.dataset.json = JSON.stringify({ ...JSON.parse(form.dataset.json), ...values });
}

// This listener is nearer to the forms than the one that sends them, so it runs first.
document.querySelector("main").addEventListener("submit", ({ target: form }) => {
  const { decision, type } = JSON.parse(form.dataset.json ?? "{}");
  if (!["confirmed", "missed"].includes(decision)) return;
  if (type) form.dataset.type = type;
  const chosen = form.querySelector("#new-type")?.value.trim() ?? form.dataset.type;
  const fields = [...document.querySelectorAll("#region-types input")];
  // A type for the whole part leaves alone the regions that were given one of their own.
  const isOwn = (field) => field.value !== field.defaultValue || field.defaultValue !== fields[0].defaultValue;
  const types = fields.map((field) => ((isOwn(field) || !chosen) && field.value.trim()) || chosen || null);
  if (!fields.length && chosen) types.push(chosen);
  if (types.length) amend(form, { type: undefined, region_types: types });
});

function allowBoxing(viewer, form) {
  const [save, type] = [form.querySelector(".primary"), form.querySelector("input")];
  const earlier = [...document.querySelectorAll("[data-missed]")];
  let marks = [];

  function update() {
    const boxes = marks.map((mark) => {
      const [x, y, width, height] = boxOf(mark.dataset.box);
      return { x, y, width, height, type: (mark.dataset.missed ?? type.value.trim()) || null };
    });
    // With its last box removed, the verdict is right after all.
    amend(form, { decision: boxes.length ? "missed" : "confirmed", boxes });
    save.disabled = !boxes.length && !earlier.length;
  }

  function remove(mark) {
    if (earlier.includes(mark)) mark.hidden = true;
    else mark?.remove();
  }

  function setBoxing(on) {
    form.hidden = !on;
    decisions.hidden = on;
    marks.forEach(remove);
    marks = [...earlier];
    for (const mark of marks) mark.hidden = false;
    viewer.setDrawing(on ? (box) => marks.push(viewer.addBox(box)) && update() : null);
    viewer.port.focus();
    update();
  }

  // A second press of a key must not review the next part before it can be seen.
  const decisions = document.getElementById("decisions");
  decisions.toggleAttribute("inert", !viewer.image.complete);
  for (const name of ["load", "error"]) viewer.image.addEventListener(name, () => decisions.removeAttribute("inert"));

  document.getElementById("start-boxing").onclick = () => setBoxing(true);
  document.getElementById("remove-box").onclick = () => {
    remove(marks.pop());
    update();
  };
  form.onreset = () => setBoxing(false);
  type.oninput = update;
}
