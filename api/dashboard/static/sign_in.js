// `sparsight serve` prints a link with the token after the #, which a browser never sends.
import "./forms.js";

const form = document.getElementById("sign-in");
const wanted = URL.parse(new URLSearchParams(location.search).get("next") ?? "/", location.href);
form.dataset.next = wanted?.origin === location.origin ? wanted.href : "/";

function useLink() {
  if (!location.hash) return;
  form.elements.token.value = location.hash.slice(1);
  history.replaceState(null, "", location.pathname + location.search);
  form.requestSubmit();
}
addEventListener("hashchange", useLink);
useLink();
