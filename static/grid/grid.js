// Selecting images on the grid, unfolding its filters, and sizing its thumbnails. Shift-click selects a range.
const SIZE_KEY = "moco:tile-size";
const form = document.querySelector("#selection");
if (form?.elements.everything) {
  const boxes = [...form.querySelectorAll("[name=image]")];
  const { everything } = form.elements;
  const wholePage = form.querySelector("#select-page");
  let anchor = null;

  const showCount = () => {
    const ticked = boxes.filter((box) => box.checked).length;
    const count = everything.checked ? Number(everything.dataset.count) : ticked;
    wholePage.checked = ticked === boxes.length;
    form.querySelector("#selected").value = count ? `${count.toLocaleString("en")} selected` : "Tick images to change them together";
    form.querySelector("#actions").disabled = count === 0;
  };

  form.addEventListener("click", ({ target, shiftKey }) => {
    const index = boxes.indexOf(target);
    if (target === wholePage || target === everything) boxes.forEach((box) => (box.checked = target.checked));
    else if (index < 0) return;
    if (index >= 0 && shiftKey && anchor !== null) {
      boxes.slice(Math.min(anchor, index), Math.max(anchor, index) + 1).forEach((box) => (box.checked = target.checked));
    }
    if (target !== everything) everything.checked = false;
    if (index >= 0) anchor = index;
    showCount();
  });
  showCount();
  // After Back, the browser ticks the boxes again only once this script has run.
  window.addEventListener("pageshow", () => setTimeout(showCount));

  // A preview holds the Apply button, so it goes as soon as it no longer shows what would happen.
  form.addEventListener("input", () => form.querySelectorAll(".preview").forEach((each) => each.replaceChildren()));
  form.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || event.isComposing || !event.target.matches("input")) return;
    event.target.closest("[popover]")?.querySelector("[data-default]")?.click();
  });
  form.querySelector("#replace").addEventListener("toggle", ({ newState }) => {
    if (newState === "open") form.elements.find.focus();
  });
}

document.querySelector("#show-filters").addEventListener("click", ({ target: button }) => {
  const filters = document.querySelector("#filters");
  filters.hidden = !filters.hidden;
  button.ariaExpanded = !filters.hidden;
});

const size = document.querySelector("#tile-size");
const showSize = () => document.querySelector("#tiles")?.setAttribute("data-size", size.value);
size.addEventListener("change", () => {
  showSize();
  localStorage.setItem(SIZE_KEY, size.value);
});
size.value = localStorage.getItem(SIZE_KEY) ?? size.value; // Last, because a browser may refuse its storage.
showSize();
