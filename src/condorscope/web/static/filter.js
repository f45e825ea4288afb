// A box with data-filters hides the rows of that table which lack its text.
{
  const apply = (box) => {
    const wanted = box.value.trim().toLowerCase();
    for (const row of document.getElementById(box.dataset.filters).querySelectorAll("tbody tr")) {
      row.hidden = !row.textContent.toLowerCase().includes(wanted);
    }
  };
  addEventListener("input", ({ target }) => target.dataset.filters && apply(target));
  addEventListener("refreshed", () => document.querySelectorAll("[data-filters]").forEach(apply));
}
