// The filters. Without scripts they stay hidden, and the page shows every listed row.
(() => {
  const filters = document.getElementById("filters");
  if (!filters) return;
  // For each kind of row: its table, action and outcome, and how many there are in the run.
  const kinds = JSON.parse(filters.dataset.kinds);
  const selects = [...filters.querySelectorAll("select")];
  const search = filters.querySelector("input");
  const rows = [...document.querySelectorAll("tr[data-kind]")];
  const boxes = [...document.querySelectorAll(".rows, .listing, .part")];
  const number = (count) => count.toLocaleString("en");
  const counted = (count) => `${number(count)} ${count === 1 ? "row" : "rows"}`;
  // The options are in the order in which the kinds first have their values.
  const values = selects.map((_, at) => [...new Set(kinds.map((kind) => kind[at]))]);
  let texts;

  function update() {
    const text = search.value.trim().toLowerCase();
    const chosen = selects.filter((select) => select.selectedIndex);
    const wanted = kinds.map((kind) =>
      selects.every(({ selectedIndex }, at) => !selectedIndex || values[at][selectedIndex - 1] === kind[at]));
    if (text) texts ??= rows.map((row) => row.textContent.toLowerCase());
    let shown = 0, listed = 0;
    rows.forEach((row, at) => {
      const isWanted = wanted[row.dataset.kind];
      const hidden = !isWanted || (text !== "" && !texts[at].includes(text));
      if (row.hidden !== hidden) row.hidden = hidden;
      listed += isWanted;
      shown += !hidden;
    });
    for (const box of boxes) box.hidden = !box.querySelector("tr[data-kind]:not([hidden])");

    const terms = chosen.map((select) => select.selectedOptions[0].text);
    if (text) terms.push(`“${search.value.trim()}”`);
    const unlisted = kinds.reduce((sum, kind, at) => sum + (wanted[at] ? kind[3] : 0), 0) - listed;
    let status = terms.length ? `Filtered by ${terms.join(", ")}: ${counted(shown)} shown.` : "";
    if (status && unlisted) {
      status += ` ${number(unlisted)} more not listed${text ? ", and not searched" : ""}.`;
    }
    document.getElementById("matches").textContent = status;
    document.body.classList.toggle("filtered", terms.length > 0);
  }

  filters.addEventListener("input", update);
  addEventListener("pageshow", update); // A browser restores the choices on a reload.
  filters.hidden = false;
})();
