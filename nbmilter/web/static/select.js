// "Select all" is the page's only script. Without it the box stays hidden and the rest works.
for (const all of document.querySelectorAll("input[data-selects]")) {
  const boxes = [...all.form.querySelectorAll(`input[name="${all.dataset.selects}"]`)];
  all.closest("label").hidden = false;
  all.form.addEventListener("change", ({ target }) => {
    if (target === all) boxes.forEach((box) => (box.checked = all.checked));
    const ticked = boxes.filter((box) => box.checked).length;
    all.checked = ticked === boxes.length;
    all.indeterminate = ticked > 0 && !all.checked;
  });
}
