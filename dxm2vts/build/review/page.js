"use strict";
// Names and reasons reach the page through textContent only. One screenful of cards exists at a time.
const PAGE_LENGTH = 48;
const KINDS = ["person", "backdrop"];
const $ = (selector, root = document) => root.querySelector(selector);
const make = (tag, properties) => Object.assign(document.createElement(tag), properties);
const searchable = (text) => text.normalize().toLowerCase();
const pictureOf = (clip, name) => `${$("#cards").dataset.pictures}/${clip.key}-${name}.jpg`;

const clips = JSON.parse($("#clips").textContent);
for (const clip of clips) {
  clip.text = searchable([clip.name, clip.reason, ...(clip.notes ?? [])].join(" "));
  clip.points = KINDS.flatMap((kind) => (clip[kind] ?? []).map(([x, y]) => ({ kind, x, y })));
}
let matches = clips;
let start = 0;
let edited = null;

function figure(clip, name) {
  const element = make("figure");
  const captions = { source: `source, frame ${clip.frame}`, result: clip.cutout ? "cut-out" : "result" };
  const caption = captions[name] ?? name;
  if (clip.pictures?.includes(name)) {
    element.append(
      make("img", { loading: "lazy", src: pictureOf(clip, name), alt: caption }),
      make("figcaption", { textContent: caption }),
    );
  }
  return element;
}

function card(clip) {
  const element = $("#card").content.firstElementChild.cloneNode(true);
  element.className = clip.status;
  $("h2", element).textContent = clip.name;
  // Rounded down, so that a doubtful 0.498 does not read 0.50.
  const confidence = clip.confidence === null ? "" : (Math.floor(clip.confidence * 100 + 1e-4) / 100).toFixed(2);
  $(".status", element).textContent = `${clip.status} ${confidence}`;
  $(".reason", element).textContent = [clip.reason, ...(clip.notes ?? [])].join("\n");
  $(".pictures", element).append(...["source", "matte", "result"].map((name) => figure(clip, name)));
  $("button", element).hidden = !clip.pictures?.includes("first");
  $("button", element).onclick = () => edit(clip);
  return element;
}

function showFrom(first) {
  start = first;
  const shown = matches.slice(start, start + PAGE_LENGTH);
  $("#cards").replaceChildren(...shown.map(card));
  $("#range").value = shown.length ? `${start + 1}–${start + shown.length} of ${matches.length}` : "No clip matches";
  $("#previous").disabled = start === 0;
  $("#next").disabled = start + PAGE_LENGTH >= matches.length;
  scrollTo(0, 0);
}

function filter() {
  const words = searchable($("#filter").value).split(/\s+/);
  const status = $("#status").value;
  matches = clips.filter((clip) => (!status || clip.status === status) && words.every((w) => clip.text.includes(w)));
  showFrom(0);
}

function edit(clip) {
  edited = clip;
  $("#editing").textContent = clip.name;
  [$("#folder").textContent, $("#file").textContent] = clip.saveAs;
  const picture = $("#frame img");
  picture.onload = () => picture.style.setProperty("--shape", picture.naturalWidth / picture.naturalHeight);
  picture.src = pictureOf(clip, "first");
  setPoints(clip.points);
  $("#editor").showModal();
}

function setPoints(points) {
  edited.points = points;
  const [width, height] = edited.size;
  const marks = points.map(({ kind, x, y }) =>
    make("span", {
      className: `point ${kind}`,
      style: `left: ${(100 * (x + 0.5)) / width}%; top: ${(100 * (y + 0.5)) / height}%`,
    }),
  );
  $("#frame").replaceChildren($("#frame img"), ...marks);
  $("#download").disabled = $("#undo").disabled = $("#clear").disabled = !points.length;
}

function addPoint(event, kind) {
  event.preventDefault();
  const box = $("#frame img").getBoundingClientRect();
  const pixel = (share, side) => Math.min(Math.max(Math.floor(share * side), 0), side - 1);
  const x = pixel((event.clientX - box.left) / box.width, edited.size[0]);
  const y = pixel((event.clientY - box.top) / box.height, edited.size[1]);
  setPoints([...edited.points, { kind, x, y }]);
}

function download() {
  const lines = KINDS.map((kind) => {
    const points = edited.points.filter((point) => point.kind === kind);
    return `${kind} = [${points.map(({ x, y }) => `[${x}, ${y}]`).join(", ")}]`;
  });
  const file = new Blob([[...lines, ...(edited.kept ?? []), ""].join("\n")], { type: "application/toml" });
  make("a", { href: URL.createObjectURL(file), download: edited.saveAs[1] }).click();
}

$("#filter").oninput = $("#status").onchange = filter;
$("#previous").onclick = () => showFrom(start - PAGE_LENGTH);
$("#next").onclick = () => showFrom(start + PAGE_LENGTH);
$("#frame").onclick = (event) => addPoint(event, $("[name=kind]:checked").value);
$("#frame").oncontextmenu = (event) => addPoint(event, "backdrop");
$("#undo").onclick = () => setPoints(edited.points.slice(0, -1));
$("#clear").onclick = () => setPoints([]);
$("#download").onclick = download;
filter();
