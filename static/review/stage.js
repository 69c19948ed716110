// Shows the image of the decision that has the focus large, beside the queue.
const stage = document.querySelector("#stage img");

/** @param {Element | null | undefined} card */
function show(card) {
  const photo = card?.querySelector("img");
  if (!(stage instanceof HTMLImageElement && photo) || stage.src === photo.src) return;
  stage.classList.toggle("revealed", photo.classList.contains("revealed"));
  stage.src = photo.src;
  stage.alt = photo.alt;
  for (const other of document.querySelectorAll(".review-image"))
    other.classList.toggle("current", other === card);
  // A picture that is revealed in the queue is revealed here too.
  watcher.disconnect();
  watcher.observe(photo, { attributeFilter: ["class"] });
}

const watcher = new MutationObserver(([{ target }]) => {
  stage?.classList.toggle("revealed", target instanceof Element && target.classList.contains("revealed"));
});

for (const name of ["focusin", "click"]) {
  document.addEventListener(
    name,
    ({ target }) => target instanceof Element && show(target.closest(".review-image")),
  );
}
show(document.activeElement?.closest(".review-image") ?? document.querySelector(".review-image"));
