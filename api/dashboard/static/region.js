// Draw the region of interest. The canvas is a veil: opaque wherever nothing is inspected.
import { uploads } from "./forms.js";
import { Viewer, onChoice } from "./viewer.js";

// Neither dark nor light, so that it shows on any part.
const TINT = "#2f6db5";

const viewer = new Viewer(document.querySelector(".viewer"));
const form = document.getElementById("region");
const veil = viewer.stage.querySelector("canvas");
const whole = [0, 0, veil.width, veil.height];
const shapes = [];
const chosen = { tool: "rectangle", effect: "inspect" };
const stored = veil.dataset.mask ? await loadVeil(veil.dataset.mask) : null;

function blankCanvas() {
  return Object.assign(document.createElement("canvas"), { width: veil.width, height: veil.height });
}

async function loadVeil(url) {
  const mask = Object.assign(new Image(), { src: url });
  await mask.decode();
  const pen = blankCanvas().getContext("2d");
  pen.drawImage(mask, 0, 0);
  const pixels = pen.getImageData(...whole);
  for (let at = 0; at < pixels.data.length; at += 4) {
    pixels.data[at + 3] = 255 - pixels.data[at];
  }
  // A mask that is white all over is the whole frame.
  if (!pixels.data.some((value, at) => at % 4 === 3 && value)) return null;
  pen.putImageData(pixels, 0, 0);
  Object.assign(pen, { globalCompositeOperation: "source-in", fillStyle: TINT }).fillRect(...whole);
  return pen.canvas;
}

function paint() {
  const pen = veil.getContext("2d");
  pen.globalCompositeOperation = "source-over";
  pen.fillStyle = TINT;
  pen.clearRect(...whole);
  if (stored) pen.drawImage(stored, 0, 0);
  let allInspected = !stored;
  for (const { tool, effect, box } of shapes) {
    // Picking out an area of a frame that is inspected whole means: this area alone.
    pen.globalCompositeOperation = "source-over";
    if (allInspected && effect === "inspect") pen.fillRect(...whole);
    if (effect === "inspect") pen.globalCompositeOperation = "destination-out";
    const [x, y, width, height] = box;
    pen.beginPath();
    if (tool === "ellipse") pen.ellipse(x + width / 2, y + height / 2, width / 2, height / 2, 0, 0, 2 * Math.PI);
    else pen.rect(...box);
    pen.fill();
    allInspected = box === whole;
  }
  form.querySelector(".primary").disabled = !shapes.length;
}

function add(shape) {
  shapes.push(shape);
  paint();
}

function choose(change) {
  Object.assign(chosen, change);
  viewer.setDrawing(chosen.tool === "pan" ? null : (box) => add({ ...chosen, box }), chosen.tool);
}

uploads.set(form, async () => {
  const pen = blankCanvas().getContext("2d", { alpha: false });
  const pixels = veil.getContext("2d").getImageData(...whole);
  const before = (stored ?? blankCanvas()).getContext("2d").getImageData(...whole).data;
  if (pixels.data.every((value, at) => at % 4 < 3 || value < 128 === before[at] < 128)) {
    throw new Error("This is what the version inspects already. To start a new region, press Whole frame and then draw.");
  }
  for (let at = 0; at < pixels.data.length; at += 4) {
    pixels.data.fill(pixels.data[at + 3] < 128 ? 255 : 0, at, at + 3)[at + 3] = 255;
  }
  pen.putImageData(pixels, 0, 0);
  return [["region.png", await new Promise((resolve) => pen.canvas.toBlob(resolve))]];
});
onChoice("[data-tool]", choose);
onChoice("[data-effect]", choose);
form.querySelector("[data-undo]").onclick = () => shapes.pop() && paint();
form.querySelector("[data-whole]").onclick = () => add({ tool: "rectangle", effect: "inspect", box: whole });
choose({});
paint();
