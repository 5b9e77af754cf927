// What makes the open page hard to read, as a list of sentences.
() => {
  const faults = [], root = document.documentElement, boxes = new Map();
  const box = (it) => boxes.get(it) ?? boxes.set(it, it.getBoundingClientRect()).get(it);
  if (root.scrollWidth > root.clientWidth) faults.push("the page scrolls sideways");
  if (document.querySelector("script, img, iframe, merror, .untypeset, svg a")) faults.push("there is a stray element");

  for (const link of document.querySelectorAll("a[href^='#']")) {
    const [target, ...others] = document.querySelectorAll(`[id="${link.getAttribute("href").slice(1)}"]`);
    const isNamed = link.closest("nav") || target?.textContent == (link.ariaLabel ?? link.textContent.replace("step ", ""));
    if (!target || others.length || !isNamed || target.closest("details") != link.closest("details")) faults.push(`the link ${link.textContent} goes astray`);
  }

  // The contrast ratio of WCAG 2.
  const luminance = (colour) => colour.match(/[\d.]+/g).slice(0, 3).map((it) => ((it / 255 + 0.055) / 1.055) ** 2.4)
    .reduce((sum, it, at) => sum + it * [0.2126, 0.7152, 0.0722][at], 0.05);
  const paper = luminance(getComputedStyle(document.body).backgroundColor);
  for (const it of document.querySelectorAll("p, figcaption, td, .verdict *, .rests, a, math, text, .line, .edge")) {
    const ink = luminance(getComputedStyle(it)[it.tagName == "text" ? "fill" : "color"]);
    if (Math.max(ink / paper, paper / ink) < 4.5) faults.push(`${it.tagName} is too faint`);
  }

  const overlap = (one, other) =>
    Math.min(one.right, other.right) > Math.max(one.left, other.left) &&
    Math.min(one.bottom, other.bottom) > Math.max(one.top, other.top);
  const juts = (one, frame) =>
    one.left < frame.left - 1 || one.right > frame.right + 1 || one.top < frame.top - 1 || one.bottom > frame.bottom + 1;

  // Every digit must lie inside each box around it: a clipped 400 reads as 40, even where scrolling would show the rest.
  const walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT), range = document.createRange();
  for (let text; (text = walker.nextNode()); ) {
    if (!/\d/.test(text.data) || text.parentElement.closest("style, svg")) continue;
    range.selectNodeContents(text);
    const lines = [...range.getClientRects()];
    if (lines.length > 1 && text.parentElement.closest("math")) faults.push(`${text.data} is broken across lines`);
    for (let around = text.parentElement; around; around = around.parentElement) {
      const frame = box(around);
      if (lines.some((it) => it.left < frame.left - 1 || it.right > frame.right + 1)) faults.push(`${text.data} is clipped`);
    }
  }
  for (const matrix of document.querySelectorAll(".matrix")) {
    if (new Set([...matrix.children].map((it) => Math.round(box(it).height))).size > 1) faults.push("a matrix is not level");
  }
  // A command that has lost its backslash is set letter by letter.
  const isLetter = (it) => it?.matches("mi") && /^[a-z]$/.test(it.textContent);
  for (const it of document.querySelectorAll(":is(math, mrow) > mi")) {
    if ([it.previousElementSibling, it, it.nextElementSibling].every(isLetter)) faults.push(`${it.closest("math").textContent} spells out a command`);
  }
  if (/[\0-\x09\x0b-\x1f]/.test(document.body.textContent)) faults.push("there is a control character");

  for (const picture of document.querySelectorAll("svg.picture")) {
    const note = (fault) => faults.push(`${picture.getAttribute("aria-label")}: ${fault}`);
    const frame = box(picture), texts = [...picture.querySelectorAll("text")];
    const axes = texts.filter((it) => it.matches(".axis") && it.textContent).length;
    if (axes != (picture.matches(".chart") ? 2 : picture.matches(".bars") ? 1 : 0)) note("an axis has no label");
    const values = [...picture.querySelectorAll("*")].flatMap((it) => [...it.attributes].map((it) => it.value));
    if (/NaN|inf/.test(values)) note("NaN");
    texts.forEach((text, at) => {
      const size = parseFloat(getComputedStyle(text).fontSize) * frame.width / picture.viewBox.baseVal.width;
      if (size < 10) note(`${text.textContent} is tiny`);
      if (juts(box(text), frame) || juts(box(text), box(picture.closest(".scroll, figure")))) note(`${text.textContent} is cut off`);
      for (const later of texts.slice(at + 1)) {
        if (overlap(box(text), box(later))) note(`${text.textContent} overlaps ${later.textContent}`);
      }
    });
  }
  return [...new Set(faults)];
}
