// Put the API's refusals into the words and units of the form that was sent.

/** Each parameter's name becomes its field's label, and a share becomes the per cent it was typed in. */
export function inWordsOf(form, text) {
  for (const field of form.querySelectorAll("label [name]")) {
    const label = field.closest("label").firstChild;
    const words = (label.firstChild ?? label).textContent.trim().replace(/, (%|px|mm)$/, "");
    if (!words) continue;
    if ("percent" in field.dataset && text.startsWith(field.name)) {
      text = text.replace(/\b\d+(\.\d+)?(e[-+]?\d+)?\b/g, (share) => `${Number((100 * share).toPrecision(6))}%`);
    }
    // A name that is also a plain word counts only where the API puts a name: first, before a colon.
    const name = field.name.includes("_") ? `\\b${field.name}\\b` : `^(body\\.)?${field.name}(?=:)`;
    text = text.replace(new RegExp(name, "g"), `“${words}”`);
  }
  return capitalised(text);
}

// A sentence that begins with a file's name keeps its case.
export function capitalised(text) {
  return text.replace(/^(the|this|an?|there|training|version|no|give) /, (word) => word[0].toUpperCase() + word.slice(1));
}
