// Step from one type to the other. The address keeps the sample, so labelling stays on it.

const slider = document.querySelector(".walk input");
const frames = [...document.querySelectorAll(".frames [data-pick]")].map((frame) => frame.dataset.pick);
const buttons = [...document.querySelectorAll("[data-pick]")];

function pick(id) {
  for (const panel of document.querySelectorAll("[data-sample]")) panel.hidden = panel.dataset.sample !== id;
  for (const button of buttons) button.setAttribute("aria-current", button.dataset.pick === id);
  if (frames.includes(id)) slider.value = frames.indexOf(id);
  history.replaceState(null, "", `#${id}`);
}

slider.oninput = () => pick(frames[slider.value]);
for (const button of buttons) button.onclick = () => pick(button.dataset.pick);
const wanted = location.hash.slice(1);
pick(buttons.some((button) => button.dataset.pick === wanted) ? wanted : frames[slider.defaultValue]);
