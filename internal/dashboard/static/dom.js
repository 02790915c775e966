// Views describe the page as plain values, and patch changes only what differs. So a live update
// leaves focus, selection and scroll alone, and a string can only ever become a text node.

const svgTags = new Set(["svg", "path"]);

// h describes an element, as in h("a.button", {href}, "Open"). The properties may be left out.
// Beside attributes they hold key, on… handlers, style, value, and draw, for an element that fills itself.
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const first = children[0];
  const props = first?.constructor === Object ? { ...children.shift() } : {};
  props.class = [...classes, props.class].filter(Boolean).join(" ") || null;
  return new Described(tag, props, flatten(children));
}

class Described {
  constructor(tag, props, children) {
    Object.assign(this, { tag, props, children });
  }
}

// What is left out keeps its place as empty text, so that its siblings are not mistaken for each other.
const flatten = (children) => children.flat(Infinity).map((c) => (c instanceof Described ? c : c === false ? "" : String(c ?? "")));

export function render(parent, ...children) {
  patchChildren(parent, flatten(children));
}

let pointed = -Infinity;
addEventListener("pointermove", (event) => (pointed = event.timeStamp));

// inUse tells whether the keyboard, a selection or the mouse is in an element. A mouse left lying does not count.
export const inUse = (element) =>
  selected(element) || element.querySelector(":focus-visible") !== null || (element.matches(":hover") && performance.now() - pointed < 10_000);

function selected(node) {
  const selection = getSelection();
  return !selection.isCollapsed && selection.containsNode(node, true);
}

const identity = (child, place) => (typeof child === "string" ? `@${place}` : `${child.tag}${child.props.key === undefined ? `@${place}` : `=${child.props.key}`}`);

function patchChildren(parent, children) {
  const old = new Map([...parent.childNodes].map((node) => [node.identity, node]));
  const nodes = children.map((child, place) => {
    const id = identity(child, place);
    const node = old.get(id) ?? Object.assign(create(child), { identity: id });
    old.delete(id);
    return node;
  });
  const kept = new Set(nodes);
  for (const node of [...parent.childNodes]) if (!kept.has(node)) node.remove();

  let next = parent.firstChild;
  for (const node of nodes) {
    // Moving a node drops its focus, so the others move around the one that has it.
    if (node === next || node.contains(document.activeElement)) next = node.nextSibling;
    else parent.insertBefore(node, next);
  }
  nodes.forEach((node, place) => patch(node, children[place]));
}

function create(child) {
  if (typeof child === "string") return document.createTextNode(child);
  return svgTags.has(child.tag) ? document.createElementNS("http://www.w3.org/2000/svg", child.tag) : document.createElement(child.tag);
}

function patch(node, child) {
  if (typeof child === "string") {
    if (node.data !== child && !selected(node)) node.data = child;
    return;
  }
  const { key, draw, ...props } = child.props;
  if (!draw) patchChildren(node, child.children); // first, since a select takes only a value that it lists
  for (const name of Object.keys({ ...node.described, ...props })) {
    const value = props[name];
    if (value === node.described?.[name]) continue;
    if (name.startsWith("on")) node[name] = value;
    else if (name === "value") node.value === value || (node.value = value ?? "");
    else if (name === "style") node.style.cssText = value ?? ""; // the policy forbids the attribute
    else if (value === false || value == null) node.removeAttribute(name);
    else node.setAttribute(name, value === true ? "" : value);
  }
  node.described = props;
  draw?.(node);
}
