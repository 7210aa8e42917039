// Keep a page with `data-refresh-ms` current: fetch it again, and swap the `data-live` parts that
// have changed. Once it has other parts, or no longer asks for this, it is loaded afresh.

const PATIENCE_MS = 8000;
const IDLE_MS = 1000;
let period = Number(document.body.dataset.refreshMs);
const partsOf = (page) => new Map([...page.querySelectorAll("[data-live]")].map((part) => [part.id, part]));
const shown = new Map([...partsOf(document)].map(([id, part]) => [id, part.outerHTML]));

async function refresh() {
  const patience = new AbortController();
  setTimeout(() => patience.abort(), PATIENCE_MS);
  const response = await fetch(location.href, { signal: patience.signal });
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  // A proxy's own page, whatever its status, would never come back by itself if it were loaded.
  if (response.status >= 500 || !page.querySelector("meta[name=csrf]")) throw new Error(response.statusText);
  const parts = partsOf(page);
  if (!page.body.dataset.refreshMs || [...parts.keys()].join() !== [...shown.keys()].join()) {
    return location.reload();
  }
  period = Number(page.body.dataset.refreshMs);
  const changed = [...parts.values()].filter((part) => part.outerHTML !== shown.get(part.id));
  for (const part of changed) shown.set(part.id, part.outerHTML);
  // A new verdict and its picture appear together.
  const pictures = changed.flatMap((part) => [...document.adoptNode(part).querySelectorAll("img:not([loading])")]);
  const timeout = new Promise((resolve) => setTimeout(resolve, PATIENCE_MS));
  await Promise.race([Promise.allSettled(pictures.map((picture) => picture.decode())), timeout]);
  changed.forEach(swap);
}

function swap(part) {
  const old = document.getElementById(part.id);
  const stops = (within) => [...within.querySelectorAll("a[href], button, select")];
  const focused = stops(old).indexOf(document.activeElement);
  const before = stops(old)[focused];
  old.replaceWith(part);
  const after = stops(part)[focused];
  // Only if it still does the same: a list that has moved must not put Cancel on another job.
  if (after && after.form?.dataset.api === before.form?.dataset.api) after.focus({ preventScroll: true });
  part.dispatchEvent(new CustomEvent("swapped", { bubbles: true, detail: old }));
}

async function keepCurrent() {
  if (!document.hidden) {
    const offline = await refresh().then(() => false, () => true);
    document.getElementById("offline").hidden = !offline;
    document.body.classList.toggle("offline", offline);
    if (offline) period = IDLE_MS;
  } else period = IDLE_MS;
  setTimeout(keepCurrent, period);
}

if (period) setTimeout(keepCurrent, period);
