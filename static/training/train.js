// Another method or preset loads its own settings, so this asks before edited ones are dropped.
const [choice, settings] = ["choice", "settings"].map((id) => document.getElementById(id));

function isEdited(control) {
  if (choice.dataset.edited.split(" ").includes(control.name)) return true;
  if (control.matches("select")) return [...control.options].some((each) => each.defaultSelected && !each.selected);
  return control.type === "checkbox" ? control.checked !== control.defaultChecked : control.value !== control.defaultValue;
}

choice.addEventListener("submit", (event) => {
  const edited = [...settings.querySelectorAll(".field :is(input, select)")].filter(isEdited);
  const names = edited.map((control) => control.labels[0].textContent.trim()).join(", ");
  if (!names || confirm(`This resets the settings that you edited: ${names}. Go on?`)) return;
  event.preventDefault();
  choice.reset();
});
