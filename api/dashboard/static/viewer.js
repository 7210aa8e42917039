// Zoom and pan over an image by mouse, touch and keyboard, and drag boxes on it.
// Boxes are [x, y, width, height] in the image's own pixels.

const MAX_SCALE = 40;
const STEP = 1.5;
const PAN_PX = 60;
const LEAST_BOX_PX = 2;
const ARROWS = { ArrowLeft: [1, 0], ArrowRight: [-1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] };

const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
export const boxOf = (text) => text.split(" ").map(Number);

export class Viewer {
  #pointers = new Map();
  #onBox = null;
  #sketch = null;
  #fitted = true;

  constructor(root) {
    this.port = root.querySelector(".port");
    this.stage = root.querySelector(".stage");
    this.image = this.stage.querySelector("img");
    this.status = root.querySelector(".status");
    this.actual = root.querySelector("[data-zoom=actual]");
    this.image.addEventListener("load", () => this.#loaded());
    this.image.addEventListener("error", () => this.#say("This picture cannot be shown. Load the page again to retry."));
    if (this.image.complete) this.image.dispatchEvent(new Event(this.image.naturalWidth ? "load" : "error"));
    new ResizeObserver(() => (this.#fitted ? this.fit() : this.#draw())).observe(this.port);
    const zooms = { in: () => this.zoom(STEP), out: () => this.zoom(1 / STEP), fit: () => this.fit(), actual: () => this.zoom(1 / this.scale) };
    for (const button of root.querySelectorAll("[data-zoom]")) button.onclick = zooms[button.dataset.zoom];
    document.querySelector("[data-box-middle]")?.addEventListener("click", () => this.#boxMiddle());
    this.#listen();
  }

  /** Show another picture of the same size, in the same place. */
  setLayer(url) {
    this.#say("Drawing…");
    this.image.src = url;
  }

  /** While `onBox` is set, a drag draws a box, with the class `look`, instead of panning. */
  setDrawing(onBox, look = "") {
    this.#onBox = onBox;
    this.look = look;
    this.port.classList.toggle("drawing", Boolean(onBox));
  }

  addBox(box) {
    const mark = Object.assign(document.createElement("div"), { className: `box drawn fresh ${this.look}` });
    mark.dataset.box = box.join(" ");
    this.port.append(mark);
    this.#draw();
    return mark;
  }

  fit() {
    this.show([0, 0, this.width, this.height], 1);
    this.#fitted = true;
  }

  /** Centre a box, at a size that fills `share` of the view. */
  show([x, y, width, height], share) {
    if (!this.width) return;
    const { clientWidth, clientHeight } = this.port;
    this.scale = this.#allowed(share * Math.min(clientWidth / width, clientHeight / height));
    this.left = clientWidth / 2 - (x + width / 2) * this.scale;
    this.top = clientHeight / 2 - (y + height / 2) * this.scale;
    this.#pan(0, 0);
  }

  zoom(factor, x = this.port.clientWidth / 2, y = this.port.clientHeight / 2) {
    if (!this.width) return;
    const change = this.#allowed(this.scale * factor) / this.scale;
    this.scale *= change;
    this.#pan((x - this.left) * (1 - change), (y - this.top) * (1 - change));
  }

  #allowed(scale) {
    const whole = Math.min(this.port.clientWidth / this.width, this.port.clientHeight / this.height);
    return clamp(scale, Math.min(whole, 1), MAX_SCALE);
  }

  // Any point of the image can be brought to the middle, and no further.
  #pan(dx, dy) {
    const [x, y] = [this.port.clientWidth / 2, this.port.clientHeight / 2];
    this.left = clamp(this.left + dx, x - this.width * this.scale, x);
    this.top = clamp(this.top + dy, y - this.height * this.scale, y);
    this.#fitted = false;
    this.#draw();
  }

  #draw() {
    if (!this.width) return;
    const { left, top, scale } = this;
    this.stage.style.transform = `translate(${left}px, ${top}px) scale(${scale})`;
    this.stage.style.setProperty("--scale", scale);
    this.stage.classList.toggle("close", scale >= 3);
    this.actual.textContent = `${Math.round(100 * scale)}%`;
    for (const mark of this.port.querySelectorAll("[data-box]")) {
      const [x, y, width, height] = boxOf(mark.dataset.box).map((length) => length * scale);
      Object.assign(mark.style, { left: `${left + x}px`, top: `${top + y}px`, width: `${width}px`, height: `${height}px` });
    }
  }

  #loaded() {
    this.status.hidden = true;
    if (this.width) return;
    this.width = Number(this.port.dataset.width ?? this.image.naturalWidth);
    this.height = Number(this.port.dataset.height ?? this.image.naturalHeight);
    Object.assign(this.stage.style, { width: `${this.width}px`, height: `${this.height}px` });
    this.fit();
    this.port.classList.add("ready");
  }

  #say(text) {
    this.status.textContent = text;
    this.status.hidden = false;
  }

  #place({ clientX, clientY }) {
    const { left, top } = this.port.getBoundingClientRect();
    return [clientX - left, clientY - top];
  }

  #between(...corners) {
    const xs = corners.map(([x]) => clamp(Math.round((x - this.left) / this.scale), 0, this.width));
    const ys = corners.map(([, y]) => clamp(Math.round((y - this.top) / this.scale), 0, this.height));
    return [Math.min(...xs), Math.min(...ys), Math.abs(xs[0] - xs[1]), Math.abs(ys[0] - ys[1])];
  }

  #offer(box) {
    if (Math.min(box[2], box[3]) >= LEAST_BOX_PX) this.#onBox?.(box);
  }

  #boxMiddle() {
    const [x, y] = [this.port.clientWidth / 2, this.port.clientHeight / 2];
    const reach = Math.min(x, y) / 2;
    this.#offer(this.#between([x - reach, y - reach], [x + reach, y + reach]));
  }

  #listen() {
    const { port } = this;
    port.addEventListener("wheel", (event) => {
      event.preventDefault();
      this.zoom(STEP ** clamp(-event.deltaY / 120, -1, 1), ...this.#place(event));
    }, { passive: false });
    port.addEventListener("dblclick", (event) => this.#onBox || this.zoom(STEP ** 2, ...this.#place(event)));
    port.addEventListener("keydown", (event) => {
      if (!(event.key in ARROWS)) return;
      event.preventDefault();
      this.#pan(...ARROWS[event.key].map((sign) => sign * PAN_PX));
    });
    port.addEventListener("pointerdown", (event) => {
      if (!this.width || event.button > 0) return;
      port.setPointerCapture(event.pointerId);
      const start = this.#place(event);
      this.#pointers.set(event.pointerId, start);
      this.#endSketch();
      if (this.#onBox && this.#pointers.size === 1) this.#sketch = { start, mark: this.addBox(this.#between(start, start)) };
    });
    port.addEventListener("pointermove", (event) => this.#move(event));
    for (const name of ["pointerup", "pointercancel"]) {
      port.addEventListener(name, (event) => {
        this.#pointers.delete(event.pointerId);
        const box = this.#endSketch();
        if (box && name === "pointerup") this.#offer(box);
      });
    }
  }

  #move(event) {
    const from = this.#pointers.get(event.pointerId);
    if (!from) return;
    const to = this.#place(event);
    const other = [...this.#pointers].find(([id]) => id !== event.pointerId)?.[1];
    this.#pointers.set(event.pointerId, to);
    if (this.#sketch) {
      this.#sketch.mark.dataset.box = this.#between(this.#sketch.start, to).join(" ");
      this.#draw();
    } else if (other) {
      const apart = ([x, y]) => Math.hypot(x - other[0], y - other[1]) || 1;
      this.zoom(apart(to) / apart(from), ...other);
    } else this.#pan(to[0] - from[0], to[1] - from[1]);
  }

  #endSketch() {
    const mark = this.#sketch?.mark;
    this.#sketch = null;
    mark?.remove();
    return mark && boxOf(mark.dataset.box);
  }
}

/** Make a row of buttons act as one choice. */
export function onChoice(selector, choose) {
  const buttons = [...document.querySelectorAll(selector)];
  for (const button of buttons) {
    button.addEventListener("click", () => {
      for (const each of buttons) each.setAttribute("aria-pressed", each === button);
      choose(button.dataset);
    });
  }
}
