// Drawing a zone on a source's picture, and copying it as a flag.

const DRAG = 8; // screen pixels, under which a drag is a tap
const HINTS = {
  start: "Drag a rectangle, or tap the corners of a polygon in order.",
  done: "Add this flag to the command, and start it again. Tap to add a corner.",
  crossed: "Two edges cross. Undo, and tap the corners in order.",
  flat: "This zone has no area. Undo, or add a corner.",
};

// Two corners stand for a rectangle, as they do in the flag.
export function outline(corners) {
  if (corners.length !== 2) return corners;
  const [[x1, y1], [x2, y2]] = corners;
  return [[x1, y1], [x2, y1], [x2, y2], [x1, y2]];
}

function verdict(corners) {
  if (corners.length < 3) return "start";
  const edges = corners.map((corner, index) => [corner, corners[(index + 1) % corners.length]]);
  const side = ([a, b], p) => (b[0] - a[0]) * (p[1] - a[1]) - (b[1] - a[1]) * (p[0] - a[0]);
  const straddles = (line, [p, q]) => side(line, p) * side(line, q) < 0;
  if (edges.some((one) => edges.some((other) => straddles(one, other) && straddles(other, one)))) return "crossed";
  return Math.abs(edges.reduce((sum, edge) => sum + side(edge, [0, 0]), 0)) > 2 ? "done" : "flat";
}

export function enableZoneDrawing(card) {
  const $ = (selector) => card.querySelector(selector);
  const picture = $(".picture"), flag = $(".tools input");
  let steps = [], pressed = null; // each step is the whole zone as it then was; a rectangle has two corners

  function pixel(event) {
    const area = picture.getBoundingClientRect(), { width, height } = $(".zones").viewBox.baseVal;
    const along = (share, length) => Math.round(Math.min(Math.max(share, 0), 1) * length);
    return [along((event.clientX - area.x) / area.width, width), along((event.clientY - area.y) / area.height, height)];
  }

  function zoneAfter(event) {
    if (Math.hypot(event.clientX - pressed.clientX, event.clientY - pressed.clientY) < DRAG) {
      return { corners: [...(steps.at(-1)?.corners ?? []), pixel(event)] };
    }
    const [[x1, y1], [x2, y2]] = [pixel(pressed), pixel(event)];
    const rectangle = [[Math.min(x1, x2), Math.min(y1, y2)], [Math.max(x1, x2), Math.max(y1, y2)]];
    return { corners: outline(rectangle), rectangle };
  }

  function show({ corners, rectangle } = steps.at(-1) ?? { corners: [] }) {
    const state = verdict(corners);
    $(".draft").setAttribute("points", corners.join(" "));
    $(".corners").setAttribute("d", corners.map((corner) => `M${corner}h0`).join(""));
    flag.value = state === "done" ? `--zone ${rectangle ?? corners}` : "";
    $(".hint").textContent = HINTS[state];
    $(".hint").classList.toggle("wrong", state === "crossed" || state === "flat");
    $(".copy").disabled = !flag.value;
    $(".copy").textContent = "Copy";
    $(".undo").disabled = !steps.length;
  }

  $(".toggle").onclick = ({ target }) => {
    const drawing = picture.classList.toggle("drawing");
    target.textContent = drawing ? "Close" : "Draw a zone";
    target.setAttribute("aria-pressed", drawing);
    $(".tools").hidden = $(".hint").hidden = !drawing;
    steps = [];
    show();
  };
  picture.onpointerdown = (event) => {
    if (!picture.classList.contains("drawing") || !event.isPrimary || event.button) return;
    pressed = event;
    picture.setPointerCapture(event.pointerId);
  };
  picture.onpointermove = (event) => pressed && event.isPrimary && show(zoneAfter(event));
  picture.onpointerup = picture.onpointercancel = (event) => {
    if (!event.isPrimary) return;
    if (pressed && event.type === "pointerup") steps.push(zoneAfter(event));
    pressed = null;
    show();
  };
  $(".undo").onclick = () => {
    steps.pop();
    show();
  };
  $(".copy").onclick = ({ target }) => {
    flag.select();
    // navigator.clipboard does not exist over plain HTTP, which is how a phone reaches a board.
    if (document.execCommand("copy")) target.textContent = "Copied";
  };
}
