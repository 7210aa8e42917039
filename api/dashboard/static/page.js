// What every page has: forms, keys, live parts, and the visitor's time zone.
import "./drop.js";
import "./forms.js";
import "./live.js";

// The server writes all times, so it has to know the zone.
const zone = `sparsight_zone=${encodeURIComponent(Intl.DateTimeFormat().resolvedOptions().timeZone)}`;
const zoneIsSet = () => document.cookie.split("; ").includes(zone);
if (!zoneIsSet()) {
  document.cookie = `${zone}; path=/; max-age=34560000; samesite=lax`;
  if (zoneIsSet() && "signedIn" in document.body.dataset) location.reload();
}

// A key presses the visible button that names it in `data-key`.
addEventListener("keydown", (event) => {
  const key = event.key?.toLowerCase();
  const typing = event.target.matches("select, input:not([type=checkbox], [type=range])");
  if (event.ctrlKey || event.metaKey || event.altKey || (typing && key !== "escape")) return;
  if (key === "enter" && event.target.matches("a, button, summary")) return;
  const button = [...document.querySelectorAll("[data-key]")].find(
    (each) => each.dataset.key.split(" ").includes(key) && each.offsetParent !== null && !each.closest("[inert]"),
  );
  if (!button) return;
  event.preventDefault();
  // A key that is held down must not review part after part.
  if (!event.repeat || "zoom" in button.dataset) button.click();
});

// An image that retention has removed since, or that cannot be drawn.
addEventListener("error", ({ target }) => {
  if (!target.matches?.(".shot > img:first-child")) return;
  const blank = Object.assign(document.createElement("span"), { className: "blank" });
  blank.textContent = "The image is not available";
  target.replaceWith(blank);
}, true);
