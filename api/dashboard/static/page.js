// What every page has: forms, keys, live parts, and the visitor's time zone.
import "./drop.js";
import "./forms.js";
import "./keys.js";
import "./live.js";

// The server writes all times, so it has to know the zone.
const zone = `sparsight_zone=${encodeURIComponent(Intl.DateTimeFormat().resolvedOptions().timeZone)}`;
const zoneIsSet = () => document.cookie.split("; ").includes(zone);
if (!zoneIsSet()) {
  document.cookie = `${zone}; path=/; max-age=34560000; samesite=lax`;
  if (zoneIsSet() && "signedIn" in document.body.dataset) location.reload();
}

// An image that retention has removed since, or that cannot be drawn.
addEventListener("error", ({ target }) => {
  if (!target.matches?.(".shot > img:first-child")) return;
  const blank = Object.assign(document.createElement("span"), { className: "blank" });
  blank.textContent = "The image is not available";
  target.replaceWith(blank);
}, true);
