// Take files and whole folders for a form, dropped on it or chosen.
import { complain, submit, uploads } from "./forms.js";

const CLUTTER = /(^|\/)(\.[^/]*|__MACOSX|thumbs\.db|desktop\.ini)(\/|$)/i;
const NO_NAME = /^(good|ok|train|images?)$/i;

// Beside a drop zone, the browser would leave the page to show the file.
addEventListener("dragover", (event) => {
  event.preventDefault();
  for (const zone of document.querySelectorAll(".drop")) {
    zone.classList.toggle("over", zone.contains(event.target));
  }
});
addEventListener("dragleave", ({ target }) => target.classList?.remove("over"));

addEventListener("drop", async (event) => {
  event.preventDefault();
  const zone = event.target.closest(".drop");
  if (!zone) return;
  zone.classList.remove("over");
  const items = [...event.dataTransfer.items].filter((item) => item.kind === "file");
  try {
    take(zone, (await Promise.all(items.map(filesOfItem))).flat());
  } catch (error) {
    complain(zone.closest("form"), `The files cannot be read: ${error.message}`);
  }
});

addEventListener("change", ({ target }) => {
  const zone = target.closest(".drop");
  if (!zone) return;
  take(zone, [...target.files].map((file) => [file.webkitRelativePath || file.name, file]));
  target.value = "";
});

function filesOfItem(item) {
  const entry = item.webkitGetAsEntry();
  if (entry) return filesUnder(entry);
  const file = item.getAsFile();
  return [[file.name, file]];
}

async function filesUnder(entry) {
  if (entry.isFile) return [[entry.fullPath.slice(1), await new Promise(entry.file.bind(entry))]];
  const reader = entry.createReader();
  const found = [];
  // A folder is listed a hundred entries at a time.
  for (let some; (some = await new Promise(reader.readEntries.bind(reader))).length; ) {
    found.push(...(await Promise.all(some.map(filesUnder))).flat());
  }
  return found;
}

function take(zone, given) {
  const form = zone.closest("form");
  const files = given.filter(([name]) => !CLUTTER.test(name)).sort(([a], [b]) => a.localeCompare(b));
  const folders = [...new Set(files.map(([name]) => name.split("/").slice(0, -1).join("/")))].filter(Boolean);
  const megabytes = files.reduce((sum, [, file]) => sum + file.size, 0) / 1e6;
  const where = folders.length ? ` in ${folders.slice(0, 6).join(", ")}${folders[6] ? " and more" : ""}` : "";
  uploads.set(form, () => files);
  zone.classList.toggle("filled", files.length > 0);
  zone.querySelector("output").textContent =
    `${files.length} ${files.length === 1 ? "file" : "files"}${where} (${megabytes.toFixed(1)} MB)`;
  const name = form.querySelector("[data-taken]");
  if (name && !name.value) {
    name.value = folders[0]?.split("/").find((step) => !NO_NAME.test(step)) ?? "";
    name.dispatchEvent(new Event("input", { bubbles: true }));
    name.focus();
  }
  if ("atOnce" in zone.dataset) submit(form);
}
