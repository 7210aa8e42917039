// `sparsight serve` prints a link with the token after the #, which a browser never sends.
import { submit } from "./forms.js";

const form = document.getElementById("sign-in");
const wanted = Object.assign(document.createElement("a"), { href: new URLSearchParams(location.search).get("next") ?? "/" });
form.dataset.next = wanted.origin === location.origin ? wanted.href : "/";

function useLink() {
  if (!location.hash) return;
  form.elements.token.value = location.hash.slice(1);
  history.replaceState(null, "", location.pathname + location.search);
  submit(form);
}
addEventListener("hashchange", useLink);
useLink();
