// A table that does not fit is set closer. If that is not enough on a narrow screen, it becomes a list,
// with each row a block of labelled values.
{
  const narrow = matchMedia("(max-width: 700px)");

  const labelCells = (table) => {
    const headings = [...table.tHead.rows[0].cells].map((cell) => cell.textContent.trim());
    for (const row of table.querySelectorAll(":scope > :is(tbody, tfoot) > tr")) {
      let column = 0;
      for (const cell of row.cells) {
        const text = cell.textContent.replace(/\s+/g, " ").trim();
        cell.dataset.label = headings[column] ?? "";
        cell.classList.toggle("long", text.length > 30);
        cell.classList.toggle("longish", text.length > 13 && text.length <= 30);
        cell.classList.toggle("blank", ["", "–"].includes(text) && !cell.querySelector("svg, form"));
        column += cell.colSpan;
      }
    }
  };

  const fits = (table) => table.parentElement.scrollWidth <= table.parentElement.clientWidth;

  const fit = () => {
    for (const table of document.querySelectorAll("main table:has(> thead)")) {
      table.classList.remove("compact", "listed");
      if (fits(table)) continue;
      table.classList.add("compact");
      if (fits(table) || !narrow.matches) continue;
      labelCells(table);
      table.classList.replace("compact", "listed");
    }
    // Until the lists are made again after a refresh, the page is shorter, which would move the reader up.
    const footer = document.querySelector("footer").getBoundingClientRect();
    document.body.style.minHeight = narrow.matches ? `${footer.bottom + scrollY}px` : "";
  };

  // A phone also calls it a resize when its address bar slides away.
  let width = innerWidth;
  addEventListener("resize", () => width !== (width = innerWidth) && fit());
  addEventListener("refreshed", fit);
  // A table in a closed section has no width yet.
  addEventListener("toggle", fit, true);
  fit();
}
