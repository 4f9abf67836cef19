"use strict";
// Strings become text nodes here, so nothing from a log is ever read as markup.
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

const byId = (id) => document.getElementById(id);

function describe(target, span, longest = Infinity) {
  const cut = (text) => (text.length > longest ? `${text.slice(0, longest)}…` : text);
  const rows = span?.details.map(([name, value]) =>
    element("div", { className: value.length > 60 ? "wide" : "" }, element("dt", {}, name), element("dd", {}, cut(value))));
  target.replaceChildren(...(span ? [element("strong", {}, span.title), element("dl", {}, ...rows)] : []));
}

