// Strings become text nodes here, so nothing from a log is ever read as markup.
export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter(Boolean));
  return made;
}

export const byId = (id) => document.getElementById(id);

export const every = (root, selector) => [...root.querySelectorAll(selector)];

// Listens on the whole document, so that it also serves elements which arrive later.
export function listen(type, selector, handle) {
  document.addEventListener(type, (event) => {
    const target = event.target.closest?.(selector);
    if (target) handle(target, event);
  });
}

export const hasModifier = (event) => event.ctrlKey || event.metaKey || event.altKey;
