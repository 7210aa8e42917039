// The line page: full screen, and dismissing the alarms of lines that are meant to stand still.

addEventListener("click", ({ target }) => {
  if (target.closest("[data-full-screen]")) {
    if (document.fullscreenElement) document.exitFullscreen();
    else document.querySelector("main").requestFullscreen();
  }
  if ("dismiss" in target.dataset) {
    // The server leaves them out from the next refresh on. A reload would end the full screen.
    document.cookie = `sparsight_dismissed=${target.dataset.dismiss}; path=/; max-age=172800; samesite=lax`;
    target.disabled = true;
  }
});
