// Zones over a viewer's image. A zone is { name, ignore, lines }, and a line a list of [x, y].

const shape = (tag) => document.createElementNS("http://www.w3.org/2000/svg", tag);

/** Replace whatever zones the viewer shows. A `sketch` is one that is still being drawn. */
export function showZones(viewer, zones) {
  for (const old of viewer.port.querySelectorAll(".zones, .zone-name")) old.remove();
  const layer = shape("svg");
  layer.classList.add("zones");
  viewer.stage.append(layer);
  for (const { name, ignore, lines, sketch } of zones) {
    const path = shape("path");
    // Corners name pixels, whose middles lie half a pixel in.
    const steps = (line) => line.map(([x, y]) => `${x + 0.5} ${y + 0.5}`).join("L");
    path.setAttribute("d", lines.map((line) => `M${steps(line)}${sketch ? "l0 0" : "Z"}`).join(""));
    path.setAttribute("class", sketch ? "sketch" : ignore ? "ignored" : "");
    layer.append(path);
    if (!name || !lines.length) continue;
    const [x, y] = lines.flat().reduce((a, b) => (a[0] + a[1] <= b[0] + b[1] ? a : b));
    const label = viewer.addBox([Math.max(x, 0), Math.max(y, 0), 0, 0]);
    label.className = "box zone-name";
    label.append(Object.assign(document.createElement("span"), { textContent: ignore ? `${name} (ignored)` : name }));
  }
}
