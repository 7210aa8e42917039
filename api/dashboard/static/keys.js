// A key presses the visible button that names it in `data-key`.
//
// A key that records something or leaves the page counts only if it comes alone. A barcode scanner
// types like a keyboard, and of two keys in one moment nobody knows which was meant.
import { complain } from "./forms.js";

const ALONE_MS = 200;
let run = [];
let timer;

const decides = (button) => button?.matches("a, label, button[type=submit], form button:not([type])");

addEventListener("keydown", (event) => {
  const key = event.key?.toLowerCase() ?? "";
  const typing = event.target.matches("select, input:not([type=checkbox], [type=range])");
  if (event.ctrlKey || event.metaKey || event.altKey || (typing && key !== "escape")) return;
  const pressesFocused = ["enter", " "].includes(key) && event.target.matches("a, button, summary");
  if (pressesFocused && !run.length) return;
  const button = [...document.querySelectorAll("[data-key]")].find(
    (each) => key && each.dataset.key.split(" ").includes(key) && each.offsetParent !== null && !each.closest("[inert]"),
  );
  // A scanner ends with Enter, which must not press the button that has the focus.
  if (button || (pressesFocused && document.querySelector("[data-key]"))) event.preventDefault();
  // A key that is held down must not review part after part.
  if (event.repeat && !button?.matches("[data-zoom]")) return;
  if (!decides(button)) button?.click();
  if (key.length !== 1 && key !== "enter") return;
  run.push(button);
  clearTimeout(timer);
  timer = setTimeout(endRun, ALONE_MS);
});

function endRun() {
  const buttons = run;
  run = [];
  if (!buttons.some(decides)) return;
  for (const old of document.querySelectorAll(".problem")) old.remove();
  if (buttons.length === 1) buttons[0].click();
  else complain(document.body, "Several keys came at once, so nothing was recorded. Press one key alone.");
}
