// The export holds what the filters say now, whether or not they have been applied.
import { valuesOf } from "./forms.js";

const form = document.getElementById("filters");
const { recipe, version } = form.elements;
const [link, decimal] = ["export", "decimal"].map((id) => document.getElementById(id));

decimal.value = localStorage.getItem("decimal") ?? ((0.5).toLocaleString().includes(",") ? "comma" : "point");
decimal.addEventListener("change", () => localStorage.setItem("decimal", decimal.value));

function update() {
  version.setCustomValidity(version.value && !recipe.value ? "Choose the recipe that this is a version of." : "");
  const { view, ...filters } = valuesOf(form);
  const zone = new URL(link.href).searchParams.get("zone");
  link.search = new URLSearchParams({ ...filters, decimal: decimal.value, zone });
}

addEventListener("input", update);
link.addEventListener("click", (event) => form.reportValidity() || event.preventDefault());
update();
