const table = document.getElementById("tensors");
const headings = [...table.tHead.rows[0].cells];

function sortBy(heading, column) {
  const sign = heading.ariaSort === "descending" ? 1 : -1;
  const compare = (a, b) => ("key" in a.dataset ? a.dataset.key - b.dataset.key : a.textContent.localeCompare(b.textContent));
  const rows = [...table.tBodies[0].rows].sort((a, b) => sign * compare(a.cells[column], b.cells[column]));
  rows.forEach((row) => table.tBodies[0].append(row));
  headings.forEach((other) => (other.ariaSort = null));
  heading.ariaSort = sign > 0 ? "ascending" : "descending";
}

headings.forEach((heading, column) => heading.addEventListener("click", () => sortBy(heading, column)));
