// The page's only script. Without it "Select all" stays hidden, Back clears ticks, and the rest works.

// Browsers restore ticks by position, which is another message once the list has changed.
// So the forms turn that off, and the ticks are kept here by value.
const ticks = [...document.querySelectorAll('form[autocomplete="off"] [type="checkbox"][name]')];
for (const box of ticks) box.checked = history.state?.[box.value] ?? box.checked;
addEventListener("change", () => {
  history.replaceState(Object.fromEntries(ticks.map((box) => [box.value, box.checked])), "");
});

for (const all of document.querySelectorAll("input[data-selects]")) {
  const boxes = [...all.form.querySelectorAll(`input[name="${all.dataset.selects}"]`)];
  const update = ({ target }) => {
    if (target === all) boxes.forEach((box) => (box.checked = all.checked));
    const ticked = boxes.filter((box) => box.checked).length;
    all.checked = ticked === boxes.length;
    all.indeterminate = ticked > 0 && !all.checked;
  };
  all.closest("label").hidden = false;
  all.form.addEventListener("change", update);
  update({});
}

// A double click sends a form once. The server sees to that too, except for a login.
let last = {};
addEventListener("submit", (event) => {
  const isRepeat = event.submitter === last.submitter && event.timeStamp - last.timeStamp < 1000;
  if (isRepeat && event.target.method === "post") event.preventDefault();
  else last = event;
});
