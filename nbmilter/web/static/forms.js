// The page's only script. Without it "Select all" stays hidden, Back clears ticks, and the rest works.

// Browsers restore ticks by position, which is another message once the list has changed.
// So the forms turn that off, and the ticks are kept here by value.
// "All pages" is not kept, since it would take in the mail that has come meanwhile.
const ticks = [...document.querySelectorAll('[type="checkbox"][name]:not([name="everything"])')]
  .filter((box) => box.form?.autocomplete === "off");
for (const box of ticks) box.checked = history.state?.[box.value] ?? box.checked;
addEventListener("change", () => {
  history.replaceState(Object.fromEntries(ticks.map((box) => [box.value, box.checked])), "");
});

for (const all of document.querySelectorAll("input[data-selects]")) {
  const boxes = [...all.form.elements].filter((box) => box.name === all.dataset.selects);
  const everything = all.form.querySelector('[name="everything"]');
  const update = ({ target }) => {
    if (target && [all, everything].includes(target)) {
      boxes.forEach((box) => (box.checked = target.checked));
    }
    const ticked = boxes.filter((box) => box.checked).length;
    all.checked = ticked > 0 && ticked === boxes.length;
    if (everything && !all.checked) everything.checked = false;
    all.indeterminate = ticked > 0 && !all.checked;
  };
  all.closest("label").hidden = false;
  addEventListener("change", update, { capture: true });
  update({});
}

// A double click sends a form once. The server sees to that too, except for a login.
let last = {};
addEventListener("submit", (event) => {
  const isRepeat = event.submitter === last.submitter && event.timeStamp - last.timeStamp < 1000;
  if (isRepeat && event.target.method === "post") event.preventDefault();
  else last = event;
});
