// Describes elements, and changes the page to match. An element that stays keeps its focus and
// whatever was typed in it. Strings only ever become text nodes.

export function h(name, props, ...children) {
  const [tag, ...classes] = name.split(".");
  const { key = null, class: more, ...rest } = props ?? {};
  const className = [...classes, more].filter(Boolean).join(" ") || null;
  return { tag, key, props: { class: className, ...rest }, children };
}

const described = new WeakMap();

export function render(parent, children) {
  const old = new Map([...parent.childNodes].map((node) => [described.get(node)?.id, node]));
  const counts = new Map();
  const wanted = [children]
    .flat(Infinity)
    .filter((child) => child || child === 0)
    .map((child) => {
      const kind = child.tag ? `${child.tag} ${child.key ?? child.props.class}` : "text";
      counts.set(kind, (counts.get(kind) ?? 0) + 1);
      const id = `${kind} ${counts.get(kind)}`;
      return update(old.get(id), child, id);
    });
  const staying = new Set(wanted);
  for (const node of [...parent.childNodes]) if (!staying.has(node)) node.remove();
  // Moving an element drops its focus, so the others move around the one that has it.
  let next = parent.firstChild;
  for (const node of wanted) {
    if (node === next || (node.parentNode && node.contains(document.activeElement))) {
      next = node.nextSibling;
    } else {
      parent.insertBefore(node, next);
    }
  }
}

function update(node, child, id) {
  if (!child.tag) {
    node ??= document.createTextNode("");
    if (node.data !== String(child)) node.data = child;
  } else {
    node ??= document.createElement(child.tag);
    const before = described.get(node)?.props ?? {};
    for (const name of Object.keys({ ...before, ...child.props })) {
      if (before[name] !== child.props[name]) set(node, name, child.props[name]);
    }
    render(node, child.children);
    // The `value` attribute only says what a field starts with.
    if ("typed" in child.props && node.value !== child.props.typed) node.value = child.props.typed;
    if ("ticked" in child.props) node.checked = child.props.ticked;
  }
  described.set(node, { id, props: child.props });
  return node;
}

function set(node, name, value) {
  if (name === "typed" || name === "ticked") return;
  if (name.startsWith("on")) node[name] = value;
  else if (name.startsWith("--")) node.style.setProperty(name, value);
  else if (value === false || value == null) node.removeAttribute(name);
  else node.setAttribute(name, value === true ? "" : value);
}
