// One part: its layers, its regions, and the boxing of defects that were missed.
import { Viewer, boxOf, onChoice } from "./viewer.js";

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
  if (document.getElementById("boxing")) allowBoxing(viewer, document.getElementById("boxing"));
}

function allowBoxing(viewer, form) {
  const [save, type] = [form.querySelector(".primary"), form.querySelector("input")];
  const marks = [];

  function update() {
    const boxes = marks.map((mark) => {
      const [x, y, width, height] = boxOf(mark.dataset.box);
      return { x, y, width, height, type: type.value.trim() || null };
    });
    form.dataset.json = JSON.stringify({ decision: "missed", boxes });
    save.disabled = !boxes.length;
  }

  function setBoxing(on) {
    form.hidden = !on;
    decisions.hidden = on;
    for (const mark of marks.splice(0)) mark.remove();
    viewer.setDrawing(on ? (box) => marks.push(viewer.addBox(box)) && update() : null);
    viewer.port.focus();
    update();
  }

  // A second press of a key must not review the next part before it can be seen.
  const decisions = document.getElementById("decisions");
  decisions.toggleAttribute("inert", !viewer.image.complete);
  for (const name of ["load", "error"]) viewer.image.addEventListener(name, () => decisions.removeAttribute("inert"));

  document.getElementById("start-boxing").onclick = () => setBoxing(true);
  form.onreset = () => setBoxing(false);
  type.oninput = update;
}
