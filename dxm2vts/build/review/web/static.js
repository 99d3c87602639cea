// The static page's cards have three stills.
function figure(clip, name) {
  const element = make("figure");
  const captions = { source: `source, frame ${clip.frame}`, result: clip.cutout ? "cut-out" : "result" };
  const caption = captions[name] ?? name;
  if (clip.pictures?.includes(name)) {
    const src = `${$("#cards").dataset.pictures}/${clip.key}-${name}.jpg`;
    element.append(make("img", { loading: "lazy", src, alt: caption }), make("figcaption", { textContent: caption }));
  }
  return element;
}

startList(48, (element, clip) => {
  $(".pictures", element).append(...["source", "matte", "result"].map((name) => figure(clip, name)));
});
