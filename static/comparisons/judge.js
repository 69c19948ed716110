// Keys for judging. Each presses the control that has it as its `data-key`.
const LOOK_MILLISECONDS = 300; // so that a key pressed twice cannot judge the next pair unseen
const ARROWS = { arrowleft: "1", arrowright: "2" };
const form = document.querySelector("#judgement");

if (form) {
  const choices = form.querySelectorAll("[name=choice]");
  const allow = () => choices.forEach((button) => (button.disabled = false));
  form.querySelector("img").decode().then(
    () => setTimeout(allow, LOOK_MILLISECONDS),
    () => (document.querySelector("#no-image").hidden = false),
  );
}

document.addEventListener("keydown", (event) => {
  if (event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
  const key = event.key.toLowerCase();
  if (key === "v") form?.querySelector("img").classList.toggle("revealed");
  [...document.querySelectorAll("[data-key]")].find((each) => each.dataset.key === (ARROWS[key] ?? key))?.click();
});
