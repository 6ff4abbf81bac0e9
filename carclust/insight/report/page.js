// Draws the charts, and runs the product list. The user's text is only ever set as text.
const PAGE_ROWS = 20;
const $ = (selector) => document.querySelector(selector);
const dataOf = (element) => JSON.parse(element.querySelector("script").textContent);
const products = $("#products") && dataOf($("#products"));
const map = $("#map .chart");

function element(tag, text, className = "") {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}

// Plotly reads tags in any text that it shows.
function escaped(text) {
  return text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
}

function hoverText(row) {
  const segment = products.segments[products.labels[row]];
  const cells = products.columns.slice(0, 4).map((c) => `${c.title}: ${c.cells[row] || "unknown"}`);
  const lines = [`${segment.id} · ${segment.name}`, ...cells].map(escaped);
  return [`<b>${escaped(products.titles[row])}</b>`, ...lines].join("<br>");
}

function savePicture(chart) {
  const highlight = chart === map && $("#highlight")?.value && $("#highlight").selectedOptions[0].text;
  const title = [chart.dataset.title, highlight].filter(Boolean).join(": ");
  const layout = structuredClone(chart.layout);
  layout.title = { text: escaped(title), x: 0.01 };
  layout.margin.t += 40;
  const size = { width: Math.max(chart.clientWidth, 900), height: (layout.height += 40), scale: 2 };
  const filename = title.replace(/[^\p{L}\p{N}]+/gu, "-").toLowerCase();
  return Plotly.downloadImage({ data: chart.data, layout }, { format: "png", filename, ...size });
}

function drawCharts() {
  for (const chart of document.querySelectorAll(".chart")) {
    const figure = dataOf(chart);
    if (chart === map) for (const trace of figure.data) trace.hovertext = trace.customdata.map(hoverText);
    Plotly.newPlot(chart, figure.data, figure.layout, { responsive: true, displayModeBar: false });
    chart.previousElementSibling.addEventListener("click", () => savePicture(chart));
  }
}

// Paper is narrower than the screen, and gives no time to draw again: so the drawings are scaled.
function fitChartsToPaper() {
  for (const svg of document.querySelectorAll(".chart .main-svg")) {
    const [width, height] = ["width", "height"].map((side) => svg.getAttribute(side));
    svg.setAttribute("viewBox", `0 0 ${width} ${height}`);
    svg.closest(".chart").style.setProperty("--shape", `${width} / ${height}`);
  }
}

function releaseCharts() {
  for (const svg of document.querySelectorAll(".chart .main-svg")) svg.removeAttribute("viewBox");
}

function listColumns() {
  const { titles, labels, segments, columns, by } = products;
  const names = labels.map((label) => `${segments[label].id} · ${segments[label].name}`);
  const listed = [{ title: "product", cells: titles }, { title: "segment", cells: names, ranks: labels }, ...columns];
  const isListed = by && columns.some((column) => column.title.toLowerCase() === by.title.toLowerCase());
  return by && !isListed ? [...listed, { title: by.title, cells: by.codes.map((code) => by.values[code]) }] : listed;
}

function runList() {
  const columns = listColumns();
  const everyRow = products.titles.map((_, row) => row);
  const searched = columns.filter((_, at) => at !== 1);
  const texts = everyRow.map((row) => searched.map((column) => column.cells[row]).join(" ").toLowerCase());
  const collator = new Intl.Collator(undefined, { numeric: true, sensitivity: "base" });
  let order = everyRow, page = 0;

  function matches() {
    const words = $("#search").value.toLowerCase().split(/\s+/);
    const segment = $("#segment").value, value = $("#value")?.value;
    return order.filter((row) =>
      (!segment || products.labels[row] === Number(segment)) &&
      (!value || products.by.codes[row] === Number(value)) &&
      words.every((word) => texts[row].includes(word)));
  }

  function line(row) {
    const cells = columns.map((column, at) => element("td", column.cells[row], at > 1 && column.ranks ? "number" : ""));
    cells[1].style.boxShadow = `inset 4px 0 ${products.segments[products.labels[row]].colour}`;
    const made = document.createElement("tr");
    made.append(...cells);
    return made;
  }

  function show(wanted) {
    const rows = matches(), last = Math.max(Math.ceil(rows.length / PAGE_ROWS) - 1, 0);
    page = Math.min(Math.max(wanted, 0), last);
    const shown = rows.slice(page * PAGE_ROWS, (page + 1) * PAGE_ROWS);
    $("#products tbody").replaceChildren(...shown.map(line));
    const [from, to, total] = [page * PAGE_ROWS + 1, page * PAGE_ROWS + shown.length, rows.length].map((n) => n.toLocaleString("en"));
    $("#count").textContent = rows.length ? `${from}–${to} of ${total}` : "No product matches";
    $("#previous").disabled = page === 0;
    $("#next").disabled = page === last;
  }

  function sortBy({ cells, ranks }, header) {
    const sign = header.getAttribute("aria-sort") === "ascending" ? -1 : 1;
    const compare = (a, b) => (ranks ? ranks[a] - ranks[b] : collator.compare(cells[a], cells[b]));
    order = [...everyRow].sort((a, b) => !cells[a] - !cells[b] || sign * compare(a, b));
    for (const other of header.parentElement.children) other.removeAttribute("aria-sort");
    header.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    show(0);
  }

  columns.forEach((column, at) => {
    const header = element("th", "", at > 1 && column.ranks ? "number" : "");
    header.append(element("button", column.title));
    header.addEventListener("click", () => sortBy(column, header));
    $("#products thead tr").append(header);
  });
  for (const control of document.querySelectorAll("#search, #segment, #value")) {
    for (const event of ["input", "change"]) control.addEventListener(event, () => show(0));
  }
  $("#previous").addEventListener("click", () => show(page - 1));
  $("#next").addEventListener("click", () => show(page + 1));
  sortBy(columns[0], $("#products th"));
}

function highlight() {
  const chosen = $("#highlight").value;
  const selected = (trace) => trace.customdata.flatMap((row, at) => (products.by.codes[row] === Number(chosen) ? [at] : []));
  Plotly.restyle(map, { selectedpoints: map.data.map((trace) => (chosen ? selected(trace) : null)) });
}

drawCharts();
if (products) runList();
$("#highlight")?.addEventListener("change", highlight);
addEventListener("beforeprint", fitChartsToPaper);
addEventListener("afterprint", releaseCharts);
