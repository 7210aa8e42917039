// Say so if this browser cannot run the other scripts. This one must run in any: keep it to ES5.

function ownUp() {
  document.getElementById("old-browser").removeAttribute("hidden");
}

if (!("noModule" in document.createElement("script"))) ownUp();
addEventListener("error", function (event) {
  if (event.error instanceof SyntaxError || event.error instanceof TypeError) ownUp();
});
