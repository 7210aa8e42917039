// A form with `data-api` calls that operation. Its fields go into the query string, or with
// `data-json` join that object as the body. Other forms are filters, kept in the address.
import { capitalised, inWordsOf } from "./wording.js";

/** For each form that uploads, a function that gives its files as [name, blob] pairs. */
export const uploads = new WeakMap();

addEventListener("submit", async (event) => {
  event.preventDefault();
  const form = event.target;
  if (!form.dataset.api) return filter(form);
  // Also a second button for the same operation: the first one's page is about to be shown.
  const busy = [...document.querySelectorAll("form[aria-busy=true]")].some((each) => each.dataset.api === form.dataset.api);
  if (busy || (form.dataset.confirm && !confirm(form.dataset.confirm))) return;
  for (const old of document.querySelectorAll(".problem")) old.remove();
  form.setAttribute("aria-busy", true);
  try {
    proceed(form, await send(form).catch((error) => sendIfAccepted(form, error)));
  } catch (error) {
    form.setAttribute("aria-busy", false);
    complain(form, error.message);
  }
});

addEventListener("change", ({ target }) => {
  if (target.form && "onChange" in target.form.dataset) filter(target.form);
});

// Training under a name that exists would replace that recipe's active version.
addEventListener("input", ({ target }) => {
  if (!target.dataset.taken) return;
  const taken = JSON.parse(target.dataset.taken).includes(target.value.trim().normalize());
  target.setCustomValidity(taken ? "A recipe has this name already. Open it to train it again." : "");
});

// The browser may bring a page back as it was left: with its form still busy.
addEventListener("pageshow", (event) => event.persisted && location.reload());

/** As if its button were pressed. Safari has `requestSubmit` only from 16 on. */
export function submit(form) {
  if (form.reportValidity()) form.dispatchEvent(new Event("submit", { bubbles: true, cancelable: true }));
}

export function complain(form, text) {
  const problem = document.createElement("p");
  problem.className = form.matches(".stack") ? "problem" : "problem floating";
  problem.setAttribute("role", "alert");
  problem.textContent = text;
  (form.matches(".stack") ? form : document.querySelector("main")).append(problem);
  problem.scrollIntoView({ block: "nearest" });
  if (!form.matches(".stack")) problem.addEventListener("click", () => problem.remove());
}

function filter(form) {
  const given = Object.entries(valuesOf(form));
  location.assign(`${location.pathname}${given.length ? `?${new URLSearchParams(given)}` : ""}`);
}

export function valuesOf(form) {
  const values = {};
  for (const field of form.elements) {
    const { name, type, dataset } = field;
    const text = field.value?.trim();
    if (!name || field.disabled || type === "file") continue;
    if ("list" in dataset) {
      values[name] = [...(values[name] ?? []), ...(field.checked ? [Number(text)] : [])];
    } else if (type === "checkbox") values[name] = field.checked;
    else if (text === "") continue;
    else if (type === "datetime-local") values[name] = new Date(text).toISOString();
    else if ("percent" in dataset) values[name] = text / 100;
    else if (type === "number" || type === "range") values[name] = Number(text);
    else values[name] = field.matches("select, [type=hidden]") ? field.value : text;
  }
  return values;
}

// The server refuses to activate a version that passes confirmed defects, unless it is told to.
function sendIfAccepted(form, error) {
  if (error.code !== "escapes") throw error;
  const objection = capitalised(error.data.objection);
  if (!confirm(`${objection}.\n\nParts like these would pass. Activate it anyway?`)) throw new Error(`${objection}.`);
  return send(form, "allow_escapes");
}

async function send(form, consent) {
  const values = valuesOf(form);
  const address = form.dataset.api.replace(/\{(\w+)\}/, (_, name) => {
    const step = values[name];
    delete values[name];
    if (/^\.{0,2}$/.test(step ?? "")) throw new Error("Give it a name with a letter or a digit.");
    return encodeURIComponent(step);
  });
  const url = new URL(address, location.href);
  if (consent) url.searchParams.set(consent, true);
  if (form.dataset.json) {
    const body = JSON.stringify({ ...JSON.parse(form.dataset.json), ...values });
    return request(form, url, new Blob([body], { type: "application/json" }));
  }
  for (const [name, value] of Object.entries(values)) url.searchParams.set(name, value);
  const files = await (uploads.get(form)?.() ?? []);
  if (form.querySelector(".drop") && !files.length) throw new Error("Drop or choose the files first.");
  const body = new FormData();
  for (const [name, file] of files) body.append(form.dataset.field ?? "files", file, name);
  for (const input of form.querySelectorAll("input[type=file][name]")) {
    for (const file of input.files) body.append(input.name, file);
  }
  return request(form, url, body);
}

/** Call another operation on a form's behalf. */
export const post = (form, url, body) => request(form, url, new Blob([JSON.stringify(body)], { type: "application/json" }));

// Not fetch, which cannot tell how far an upload is.
function request(form, url, body) {
  const output = form.querySelector(".drop output");
  const before = output?.textContent;
  const call = new XMLHttpRequest();
  call.open(form.dataset.method ?? "POST", url);
  call.responseType = "json";
  call.setRequestHeader("X-CSRF-Token", document.querySelector("meta[name=csrf]").content);
  call.setRequestHeader("Sparsight-Why", encodeURIComponent(document.getElementById("why")?.value.trim() ?? ""));
  call.upload.onprogress = ({ loaded, total }) => {
    if (!output) return;
    output.textContent = loaded < total ? `Uploading: ${Math.floor((100 * loaded) / total)}%` : "Working…";
  };
  return new Promise((resolve, reject) => {
    call.onloadend = () => {
      if (call.status >= 200 && call.status < 300) return resolve(call.response);
      if (output) output.textContent = before;
      if (call.status === 401) location.reload();
      const { detail = "the server did not answer: check the network, and try again", code, data } = call.response ?? {};
      reject(Object.assign(new Error(inWordsOf(form, detail)), { code, data }));
    };
    call.send(body);
  });
}

function proceed(form, answer) {
  const { next, inspects } = form.dataset;
  if (inspects) location.assign(answer.ids.length === 1 ? `/inspections/${answer.ids[0]}` : inspects);
  else if (next) location.assign(next.replace("{id}", answer.id));
  else location.reload();
}
