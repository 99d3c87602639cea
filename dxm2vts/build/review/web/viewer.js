// Watching one clip: its source beside another view, frame by frame. Playing skips no frame.
const KEPT_BLOCKS = 96;
const viewer = $("#viewer");
const panes = [...viewer.querySelectorAll(".pane")];
const show = { facts: null, blocks: new Map(), playing: 0, drawing: null, stale: false };
Object.assign(view, { frame: 0, layer: "cut-out", ground: "checks", zoom: 0, x: 0.5, y: 0.25, ...view });

const shape = () => Object.values(show.facts?.layers ?? {})[0];
const layers = () => (view.mend ? ["cut-out", "matte"] : Object.keys(show.facts.layers).filter((name) => name !== "source"));
const layer = () => (layers().includes(view.layer) ? view.layer : (layers()[0] ?? "source"));

async function watch(id) {
  pause();
  const isSame = view.open && id === view.clip;
  remember({ clip: id, open: true, ...(isSame ? {} : { frame: null, mend: false }) });
  Object.assign(show, { facts: null, blocks: new Map() });
  mending.whole = null;
  label(viewer, list.clips.get(id));
  $("#place").value = `${list.matches.indexOf(id) + 1} of ${list.matches.length}`;
  $("#readout").value = "Opening…";
  $("#remarks").textContent = $("#cut").textContent = "";
  for (const pane of panes) $(".sheet", pane).hidden = true;
  if (!viewer.open) viewer.showModal();
  const facts = await askJson(`clips/${id}`);
  if (!view.open || view.clip !== id) return;
  show.facts = facts;
  followSaved();
  $("#remarks").textContent = facts.notes.join("\n");
  $("#mend").disabled = !facts.canMend;
  $("#readout").value = "";
  remember({ frame: clamp(view.frame ?? facts.worst, 0, (shape()?.frames ?? 1) - 1), mend: view.mend && facts.canMend });
  arrange();
  draw();
}

function closeViewer() {
  pause();
  remember({ open: false, mend: false });
  viewer.close();
  choose(view.clip);
  loadStrips();
}

function block(name, index) {
  const isKeyed = ["cut-out", "matte"].includes(name);
  const query = { layer: name, ground: name === "cut-out" ? view.ground : null, draft: isKeyed ? wholeDraft() : null };
  const [key, blocks] = [JSON.stringify([query, index]), show.blocks];
  const unpack = async (response) => {
    const [data, frames] = [await response.arrayBuffer(), []];
    for (let at = 0, length; at < data.byteLength; at += 4 + length) {
      length = new DataView(data).getUint32(at, true);
      frames.push(new Blob([new Uint8Array(data, at + 4, length)], { type: "image/jpeg" }));
    }
    return frames;
  };
  if (!blocks.has(key)) {
    blocks.set(key, ask(`clips/${view.clip}/blocks/${index}`, query).then(unpack));
    blocks.get(key).catch(() => blocks.delete(key));
    if (blocks.size > KEPT_BLOCKS) blocks.delete(blocks.keys().next().value);
  }
  return blocks.get(key);
}

async function picture(name, frame) {
  if (view.mend && name !== "source" && !wholeDraft()) return createImageBitmap(await preview(name, frame));
  const [own, length] = [show.facts.layers[name] ?? (view.mend && shape()), show.facts.block];
  if (!own) return null;
  const number = Math.min(frame, own.frames - 1);
  const [index, count] = [Math.floor(number / length), Math.ceil(own.frames / length)];
  const frames = await block(name, index);
  if (show.playing) block(name, (index + 1) % count);
  return createImageBitmap(frames[number % length]);
}

// However fast changes come, one drawing is under way, and the last change is drawn.
function draw() {
  show.stale = true;
  show.drawing ??= (async () => {
    while (show.stale) {
      show.stale = false;
      await drawOnce().catch((error) => (pause(), complain(error)));
    }
    show.drawing = null;
  })();
  return show.drawing;
}

async function drawOnce() {
  const [facts, frame, name] = [show.facts, view.frame, show.facts && layer()];
  if (!shape()) return;
  const paint = async (side, index) => {
    const [bitmap, canvas] = [await pictures[index], $("canvas", panes[index])];
    if (facts !== show.facts || !bitmap) return;
    if (canvas.width !== bitmap.width || canvas.height !== bitmap.height) {
      Object.assign(canvas, { width: bitmap.width, height: bitmap.height });
    }
    canvas.getContext("2d").drawImage(bitmap, 0, 0);
    Object.assign(canvas.dataset, { frame, layer: side, drawn: Number(canvas.dataset.drawn ?? 0) + 1 });
    bitmap.close();
  };
  const pictures = [picture("source", frame), picture(name, frame)];
  if (show.playing) await Promise.all(pictures);
  $("#position").value = frame;
  await Promise.all(["source", name].map(paint));
  if (facts !== show.facts) return;
  const { confidence, doubts, words } = wholeDraft() ? mending.whole.facts : facts;
  const own = view.mend && !wholeDraft() ? mending.verdict : { confidence: confidence[frame], reason: words?.[doubts[frame]] };
  const parts = [`Frame ${frame} of 0–${shape().frames - 1}`, own?.confidence != null && `confidence ${rounded(own.confidence)}`];
  $("#readout").value = [...parts, own?.confidence < 0.9 && own.reason].filter(Boolean).join(", ");
  drawMarks();
}

const fitOf = (pane, { width, height, aspect }) => Math.min(pane.offsetWidth / (width * aspect), pane.offsetHeight / height);
const zoom = () => view.zoom || fitOf(panes[0], shape());

function arrange() {
  viewer.classList.toggle("mending", Boolean(view.mend));
  if (!shape()) {
    $("#layer").replaceChildren();
    $("#position").max = 0;
    $("#zoom").value = "";
    return drawTimeline();
  }
  $("#layer").replaceChildren(...layers().map((text) => make("option", { text })));
  [$("#layer").value, $("#ground").value, $("#position").max] = [layer(), view.ground, shape().frames - 1];
  listPoints();
  const enlargement = zoom() / fitOf(panes[0], shape());
  $("#zoom").value = `${Math.round(100 * zoom())}%`;
  $("#stage").classList.toggle("enlarged", enlargement > 1.01);
  panes.forEach((pane, index) => {
    const own = show.facts.layers[index ? layer() : "source"] ?? (view.mend && shape());
    const sheet = Object.assign($(".sheet", pane), { hidden: !own });
    if (!own) return;
    const scale = view.zoom === 1 ? 1 : fitOf(pane, own) * enlargement;
    const [width, height] = [Math.floor(own.width * own.aspect * scale), Math.floor(own.height * scale)];
    Object.assign(sheet.style, { width: `${width}px`, height: `${height}px` });
    pane.scrollTo(view.x * width - pane.clientWidth / 2, view.y * height - pane.clientHeight / 2);
  });
  drawTimeline();
  drawMarks();
}

function drawTimeline() {
  const canvas = $("#timeline canvas");
  const { confidence = [] } = (wholeDraft() ? mending.whole.facts : show.facts) ?? {};
  const [width, height] = ([canvas.width, canvas.height] = [canvas.clientWidth, canvas.clientHeight]);
  const [pen, step] = [canvas.getContext("2d"), width / Math.max(confidence.length - 1, 1)];
  // The lowest last, so that one bad frame among thousands still shows.
  for (const [frame, value] of [...confidence.entries()].sort((a, b) => b[1] - a[1])) {
    const bar = [Math.floor((frame - 0.5) * step), Math.max(Math.ceil(step * (confidence.length > 1 ? 1 : 2)), 2)];
    pen.clearRect(bar[0], 0, bar[1], height);
    pen.fillStyle = value < 0.5 ? "#dc2626" : value < 0.9 ? "#f59e0b" : "#4ade80";
    pen.fillRect(bar[0], (height - 6) * (1 - value), bar[1], height);
  }
  pen.fillStyle = "#2563eb";
  for (const { frame } of view.mend && show.facts ? points() : []) {
    pen.fillRect((frame / Math.max(shape().frames - 1, 1)) * (width - 8), 0, 8, 10);
  }
}

function change(changes) {
  if (!shape()) return;
  remember(changes);
  arrange();
  return draw();
}

function goTo(frame) {
  pause();
  if (!shape()) return;
  remember({ frame: clamp(frame, 0, shape().frames - 1) });
  draw();
}

function zoomTo(wanted, about = {}) {
  if (!shape()) return;
  const fit = fitOf(panes[0], shape());
  remember({ zoom: wanted === 1 || wanted > fit * 1.01 ? Math.min(wanted, Math.max(16, 4 * fit)) : 0, ...about });
  arrange();
}

function pause() {
  if (show.playing) remember({});
  show.playing = 0;
  $("#play").textContent = "Play";
}

async function play() {
  if (show.playing || !shape()) return pause();
  const turn = (show.playing = performance.now());
  $("#play").textContent = "Pause";
  if (view.mend) await keyWhole().catch((error) => (pause(), complain(error)));
  for (let due = performance.now(); show.playing === turn; ) {
    view.frame = (view.frame + 1) % shape().frames;
    due += 1000 / shape().rate;
    await draw();
    due = Math.max(due, performance.now());
    await new Promise((resume) => setTimeout(resume, due - performance.now()));
  }
}

function placeOf(event) {
  const box = event.currentTarget.getBoundingClientRect();
  return { x: clamp((event.clientX - box.left) / box.width, 0, 1), y: clamp((event.clientY - box.top) / box.height, 0, 1) };
}

panes.forEach((pane, index) => {
  const [sheet, other] = [$(".sheet", pane), panes[1 - index]];
  pane.onscroll = () => {
    if (!pane.matches(":hover")) return; // The other is only following.
    const x = (pane.scrollLeft + pane.clientWidth / 2) / pane.scrollWidth;
    const y = (pane.scrollTop + pane.clientHeight / 2) / pane.scrollHeight;
    other.scrollTo(x * other.scrollWidth - other.clientWidth / 2, y * other.scrollHeight - other.clientHeight / 2);
  };
  sheet.onclick = (event) => {
    if (view.mend) return mark(event.altKey ? "backdrop" : $("[name=kind]:checked").value, placeOf(event));
    zoomTo($("#stage").matches(".enlarged") ? 0 : 3 * zoom(), placeOf(event));
  };
  sheet.oncontextmenu = (event) => void (view.mend && (event.preventDefault(), mark("backdrop", placeOf(event))));
  // A trackpad's pinch. The place under the pointer stays there.
  sheet.addEventListener(
    "wheel",
    (event) => {
      if (!event.ctrlKey) return;
      event.preventDefault();
      const [place, box] = [placeOf(event), pane.getBoundingClientRect()];
      zoomTo(zoom() * Math.exp(-clamp(event.deltaY, -30, 30) / 100), place);
      const at = [place.x * sheet.offsetWidth - event.clientX + box.left, place.y * sheet.offsetHeight - event.clientY + box.top];
      pane.scrollTo(...at);
    },
    { passive: false },
  );
});
$("#position").oninput = (event) => goTo(event.target.valueAsNumber);
$("#layer").onchange = (event) => change({ layer: event.target.value });
$("#ground").onchange = (event) => change({ ground: event.target.value });
viewer.onclose = () => view.open && !viewer.open && closeViewer();
onresize = () => view.open && arrange();
