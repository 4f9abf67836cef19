// Follows each link of the first page and of the sessions that it opens, and says where it landed.
async (withSessions) => {
  const byId = (id) => document.getElementById(id);
  const [opened, details] = [byId("opened"), () => byId("details")];
  const textOf = (node) => node?.textContent.trim().replace(/\s+/g, " ") ?? "";
  const describe = (link) => {
    const cell = link.closest("td");
    const heads = cell && [...cell.closest("table").querySelectorAll("th")].map(textOf);
    return {
      hash: link.hash,
      text: link.title || textOf(link),
      around: textOf(link.closest("li")),
      block: link.closest("[data-name]").dataset.name,
      chart: textOf(link.closest("figure, section")?.querySelector("figcaption, h3")),
      column: cell && heads[cell.cellIndex],
      row: cell && heads.map((head, index) => [head, textOf(cell.parentNode.cells[index])]),
    };
  };
  const keyOf = (hash) => new URLSearchParams(hash.slice(1)).get("s");
  // A step diff is no session, and has a test of its own.
  const linksIn = (root) =>
    [...root.querySelectorAll("article a[href]")]
      .filter((link) => !link.closest("#workspace") && !keyOf(link.hash).includes("-"))
      .map(describe);
  const follow = async (hash) => {
    document.body.appendChild(Object.assign(document.createElement("a"), { href: hash })).click();
    for (let ticks = 0; showing.isMoving; ticks++) await (ticks < 20 || new Promise(setTimeout));
    return {
      place: textOf(details().querySelector("code")),
      span: details().dataset.span,
      selected: document.querySelector("[aria-selected]")?.id.slice("row-".length) ?? "",
      title: textOf(opened.querySelector("h1")),
    };
  };
  // Laying out a thousand views would take most of the time.
  document.body.hidden = true;
  const landed = [];
  for (const links of Map.groupBy(linksIn(byId("home")), ({ hash }) => keyOf(hash)).values()) {
    await follow(links[0].hash);
    const places = {};
    for (const link of [...links, ...(withSessions ? linksIn(opened) : [])]) {
      places[link.hash] ??= await follow(link.hash);
      landed.push({ ...link, ...places[link.hash] });
    }
  }
  return landed;
};
