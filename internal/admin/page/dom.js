// Everything from the server enters the page as text, through these functions.

export function element(tag, className = "", ...children) {
  const node = document.createElement(tag);
  node.className = className;
  node.append(...children);
  return node;
}

export const fromTemplate = (id) => document.getElementById(id).content.firstElementChild.cloneNode(true);

// Unchanged text is left alone, so that a selection survives an update.
export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

// keyed returns a function that keeps one view per item in parent. A view is {node, show(item)}.
export function keyed(parent, keyOf, createView) {
  let views = new Map();
  return (items) => {
    const next = new Map(items.map((item) => [keyOf(item), views.get(keyOf(item)) ?? createView(item)]));
    for (const [key, view] of views) if (!next.has(key)) view.node.remove();
    views = next;
    let place = parent.firstElementChild;
    for (const item of items) {
      const view = views.get(keyOf(item));
      if (view.node === place) place = place.nextElementSibling;
      else parent.insertBefore(view.node, place);
      view.show(item);
    }
  };
}
