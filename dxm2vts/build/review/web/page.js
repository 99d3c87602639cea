"use strict";
// The list of cards. Names and reasons reach the page through textContent only. One page of cards exists at a time.
const $ = (selector, root = document) => root.querySelector(selector);
const make = (tag, properties) => Object.assign(document.createElement(tag), properties);
const searchable = (text) => text.normalize().toLowerCase();
// Rounded down, so that a doubtful 0.498 does not read 0.50.
const rounded = (confidence) => (confidence == null ? "" : (Math.floor(confidence * 100 + 1e-4) / 100).toFixed(2));
const GROUPS = {
  "": () => true,
  ...Object.fromEntries(["doubtful", "failed", "pending", "trusted"].map((s) => [s, (clip) => clip.status === s])),
  "to decide": (clip) => clip.decision === null && !clip.isIn && ["doubtful", "failed"].includes(clip.status),
  undecided: (clip) => clip.decision === null,
  accepted: (clip) => clip.decision === "accept",
  excluded: (clip) => clip.decision === "exclude",
  "with hints": (clip) => clip.hinted,
};

// What is being looked at lives in the address, so that a reload comes back to it.
const view = { filter: "", status: "", start: 0 };
try {
  Object.assign(view, JSON.parse(decodeURIComponent(location.hash.slice(1))));
} catch {}
const list = { clips: new Map(), matches: [], version: null, length: 0, furnish: null };

function remember(changes) {
  Object.assign(view, changes);
  try {
    history.replaceState(null, "", `#${encodeURIComponent(JSON.stringify(view))}`);
  } catch {} // Safari allows only so many in a row.
}

function label(element, clip) {
  element.dataset.decision = clip.decision ?? "";
  $("h2", element).textContent = clip.name;
  Object.assign($(".status", element), {
    className: `status is-${clip.status}`,
    textContent: `${clip.status} ${rounded(clip.confidence)}`,
  });
  $(".standing", element).textContent = (clip.standing ?? "") + (clip.hinted ? ". Has hints" : "");
  $(".standing", element).classList.toggle("in", Boolean(clip.isIn));
  $(".reason", element).textContent = $(".reason", element).title = [clip.reason, ...(clip.notes ?? [])].join("\n");
}

function card(id) {
  const [element, clip] = [$("#card").content.firstElementChild.cloneNode(true), list.clips.get(id)];
  element.className = clip.status;
  element.dataset.id = id;
  label(element, clip);
  list.furnish(element, clip);
  return element;
}

function showFrom(first) {
  const start = first < list.matches.length ? Math.max(first, 0) : 0;
  const shown = list.matches.slice(start, start + list.length);
  remember({ start });
  $("#cards").replaceChildren(...shown.map(card));
  $("#range").value = shown.length ? `${start + 1}–${start + shown.length} of ${list.matches.length}` : "No clip matches";
  $("#previous").disabled = start === 0;
  $("#next").disabled = start + list.length >= list.matches.length;
  scrollTo(0, 0);
}

function filter(start, kept) {
  const [words, isInGroup] = [searchable(view.filter).split(/\s+/), GROUPS[view.status] ?? GROUPS[""]];
  const fits = (clip) => {
    const text = view.filter && searchable([clip.name, clip.reason, ...(clip.notes ?? [])].join(" "));
    return clip.id === kept || (isInGroup(clip) && words.every((word) => text.includes(word)));
  };
  list.matches = [...list.clips.values()].filter(fits).map((clip) => clip.id);
  showFrom(start);
}

function take({ clips, notes, version }) {
  Object.assign(list, { clips: new Map(clips.map((clip) => [clip.id, clip])), version });
  $("#notes").textContent = notes.join("\n");
  const options = Object.entries(GROUPS).flatMap(([value, test]) => {
    const count = clips.filter(test).length;
    return count || value === view.status ? make("option", { value, text: `${value || "all clips"} (${count})` }) : [];
  });
  $("#status").replaceChildren(...options);
  $("#status").value = view.status;
}

function startList(length, furnish) {
  Object.assign(list, { length, furnish });
  take({ clips: JSON.parse($("#clips").textContent), ...JSON.parse($("#about").textContent) });
  $("#filter").value = view.filter;
  $("#filter").oninput = $("#status").onchange = () => {
    remember({ filter: $("#filter").value, status: $("#status").value });
    filter(0);
  };
  $("#previous").onclick = () => showFrom(view.start - length);
  $("#next").onclick = () => showFrom(view.start + length);
  filter(view.start, view.open && view.clip);
}
