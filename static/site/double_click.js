// A double click is one click. Its second half could otherwise press a button of the page that comes next.
// This is no module, because a module runs only after the page's buttons can be pressed.
document.addEventListener(
  "click",
  (event) => {
    const isOnButton = event.target instanceof Element && event.target.closest("button");
    if (event.detail < 2 || !isOnButton) return;
    event.preventDefault();
    event.stopPropagation();
  },
  true,
);
