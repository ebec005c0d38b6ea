// Preview the page that unplaced work would be attached to.

document.addEventListener("change", ({ target }) => {
  const pagesUrl = target.form?.dataset.pagesUrl;
  if (!pagesUrl) return;
  const frame = target.form.querySelector(".image-frame");
  frame.hidden = !target.value;
  if (target.value) {
    frame.replaceChildren(Object.assign(new Image(), { alt: "", src: `${pagesUrl}${target.value}/image?width=600` }));
  }
});
