// The PDF's layout. pdf_content.py writes report.json and the pictures beside it.
#let data = json("report.json")
#let (ink, quiet, rule, wash, navy) = ("16222f", "4d5967", "c9d1da", "f0f3f7", "10293f").map(rgb)
#let tones = (
  s0: rgb("e4e9ef"), s1: rgb("c5d3df"), s2: rgb("f5d565"), s3: rgb("f29a3c"),
  s4: rgb("d1372b"), s5: rgb("6d1238"), doubt: rgb("6b3fb0"), unknown: white,
)

#set document(title: data.title + ": " + data.kind)
#set text(font: "DejaVu Sans", size: 9pt, fill: ink)
#set page(paper: "a4", margin: (x: 14mm, top: 20mm, bottom: 18mm))
#set par(spacing: 0.9em)
#set table(stroke: (_, y) => (bottom: 0.5pt + if y == 0 { ink } else { rule }), inset: (left: 0pt, right: 8pt, y: 5pt), align: horizon)
#show heading.where(level: 1): set text(20pt, navy)
#show heading.where(level: 2): set text(12pt)
#show heading.where(level: 2): set block(above: 7mm, below: 3mm)
// An empty box lets a long name break, and adds nothing to text that is copied.
#let wrapping(letters, body) = {
  show regex("[^\\s/]{" + str(letters) + "}"): it => it + box()
  body
}
#show: wrapping.with(24)

#let small(body) = text(8pt, quiet, body)
// The end is kept too, since it is what tells one turbine of a site from the next.
#let shortened(name) = {
  let letters = name.clusters()
  if letters.len() > 40 { (..letters.slice(0, 19), "…", ..letters.slice(-20)).join() } else { name }
}
#let inked(tone, body) = text(if tone in ("s4", "s5", "doubt") { white } else { ink }, strong(body))

#let badge(mark, tone, side: 6mm) = box(
  width: side, height: side, radius: 1.2mm, fill: tones.at(tone),
  stroke: if tone == "unknown" { (paint: quiet, dash: "dashed") },
  align(center + horizon, text(side * 0.56, inked(tone, mark))),
)
#let graded(mark, tone, body, side: 6mm) = grid(
  columns: (auto, 1fr), gutter: 3mm, align: horizon, badge(mark, tone, side: side), body,
)
#let condition(it, side: 6mm) = graded(it.mark, it.tone, side: side)[#strong(it.headline) \ #small(it.detail)]
#let panel(body, fill: wash) = block(width: 100%, inset: 3mm, radius: 1.5mm, fill: fill, body)
#let notes(all) = if all != () { panel(for (lead, body) in all { par[#strong(lead) #body] }) }

// Each name is boxed, so that one written from right to left keeps its place.
#let header(turbine, flown) = small(grid(
  columns: (1fr, auto), gutter: 4mm,
  [#box(strong(shortened(data.title))) · #box(strong(shortened(turbine)))], flown,
))
#set page(footer: context small[
  #data.kind · Severity: 1 is cosmetic, 5 is the worst
  #h(1fr) Page #counter(page).display("1 of 1", both: true)
])

#let picture(it, width, height) = if it == none {
  box(width: width, height: height, fill: wash, align(center + horizon, small[No picture]))
} else {
  let w = calc.min(width, height * it.aspect)
  let h = w / it.aspect
  box(width: w, height: h, stroke: 1pt + rule, {
    image(it.file, width: w, height: h, fit: "stretch")
    // A bright line in a dark casing shows on any paint, and when printed in grey.
    for (paint, thickness) in ((ink, 1.8pt), (rgb("ffe600"), 1pt)) {
      let stroke = (paint: paint, thickness: thickness, join: "round")
      place(top + left, polygon(stroke: stroke, ..it.outline.map(((x, y)) => (x * w, y * h))))
    }
  })
}

// The stretch of a blade between two shares of its span, from the hub at 0 to the tip at 1.
#let blade(width, from: 0, to: 1, ..style) = {
  let half(x) = if x < 0.07 { 1.2mm } else if x < 0.2 { 1.2mm + (x - 0.07) * 7.7mm } else { 2.2mm - (x - 0.2) * 2.3mm }
  let xs = (from, ..(0.07, 0.2).filter(x => from < x and x < to), to)
  let edge(sign) = xs.map(x => (x * width, 3mm + sign * half(x)))
  place(top + left, polygon(..style, ..edge(-1), ..edge(1).rev()))
}
#let pin-width(mark) = calc.max(8mm, 2.3mm * mark.text.len())
#let pin(mark) = box(width: pin-width(mark), height: 3.8mm, radius: 2mm, fill: tones.at(mark.tone), stroke: 0.5pt + white,
  align(center + horizon, text(8pt, inked(mark.tone, mark.text))))
#let hatched = tiling(size: (4pt, 4pt), line(start: (0pt, 4pt), end: (4pt, 0pt), stroke: 0.5pt + rgb("b9552f")))
#let dotted = tiling(size: (3pt, 3pt), circle(radius: 0.5pt, fill: rgb("7f9bb5")))
#let seen = rgb("dbe6f0")

#let diagram(it) = {
  let width = 146mm
  let swatch(fill) = box(width: 6mm, height: 2.6mm, fill: fill, stroke: 0.4pt + quiet)
  heading(level: 2)[Blades]
  block(sticky: true, small[#swatch(seen) photographed #h(3mm) #swatch(dotted) extent unknown #h(3mm) #swatch(hatched) no usable photo])
  for each in it.blades {
    block(breakable: false, grid(
      columns: (30mm, width), row-gutter: 2mm,
      strong(each.name),
      box(width: width, height: 3mm, for (span, metres) in it.ticks {
        place(dx: span * width - 6mm, box(width: 12mm, align(center, small(if metres == 0 [hub] else [#metres m]))))
      }),
      ..for lane in each.lanes {
        let unplaced = lane.marks.filter(mark => mark.span == none)
        (pad(top: 2mm, small(lane.side)), {
          block(width: width, height: 6mm, spacing: 1mm, {
            blade(width, fill: if lane.partly { dotted } else { hatched })
            for (from, to) in lane.seen { blade(width, from: from, to: to, fill: seen) }
            blade(width, stroke: 0.5pt + quiet)
            for mark in lane.marks.rev().filter(mark => mark.span != none) {
              let y = 3mm + mark.row * 3.5mm
              if mark.reach != none {
                let (start, end) = mark.reach.map(x => (x * width, y))
                place(top + left, line(start: start, end: end, stroke: 2pt + tones.at(mark.tone)))
              }
              place(top + left, dx: mark.span * width - pin-width(mark) / 2, dy: y - 1.9mm, pin(mark))
            }
          })
          if unplaced != () { small[Distance unknown: #unplaced.map(it => box(baseline: 1mm, pin(it))).join(" ")] }
        })
      },
    ))
  }
}

#let card(it) = {
  block(breakable: false, sticky: it.note != none, width: 100%, above: 4mm, inset: (top: 3mm), stroke: (top: 0.5pt + rule), {
    graded(it.mark, it.tone, side: 8mm)[
      #text(11pt, strong(it.title)) \ #it.action #if it.reason != none { small("(" + it.reason + ")") }
    ]
    grid(
      columns: (72mm, 58mm, 1fr), column-gutter: 3mm,
      picture(it.crop, 72mm, 54mm),
      {
        block(picture(it.photo, 58mm, 40mm))
        if it.span != none {
          block(width: 58mm, height: 6mm, spacing: 1.5mm, {
            blade(58mm, fill: seen, stroke: 0.5pt + quiet)
            place(dx: it.span * 58mm - 1.4mm, dy: 1.6mm, circle(radius: 1.4mm, fill: tones.at(it.tone), stroke: 0.6pt + ink))
          })
          small[hub #h(1fr) tip]
        }
      },
      for (name, value) in it.facts { block(below: 3.5mm)[#small(name) \ #strong(value)] },
    )
    if it.conflict != none { par[*Its turbine is in doubt:* #it.conflict] }
    [#small[Photo] #it.path \ #small(it.remarks + if it.others != () { " · also " + it.others.join(", ") })]
  })
  if it.note != none { panel[*Reviewer's note:* #it.note] }
}
#let cards(title, all) = if all != () { heading(level: 2, title); all.map(card).join() }

#set page(header: header(data.scope, data.flown))
#block(width: 100%, inset: 6mm, radius: 1.5mm, fill: navy, text(white)[
  #data.kind
  #block(text(20pt, wrapping(20, strong(data.title))))
  #box(data.scope) · #data.flown · #data.shown
])
#for warning in data.warnings { panel(fill: rgb("fdeecb"), warning) }
#notes(data.notes)

#heading(level: 2, outlined: false)[Suggested severity]
#block(below: 4mm, stack(spacing: 1.2mm, ..data.scale.map(level => graded(..level))))
#small[
  Severity follows the operator's rules, from class, size and place. Confidence is how sure the model is
  that something is there. Distances run from the hub's centre. #data.disclaimer Made by #data.made_by.
]

#heading(level: 2, outlined: false)[Turbines, worst first]
#table(
  columns: (36mm, 1fr, auto, 34mm, auto),
  table.header(..("Turbine", "Condition", "Defects shown", "Coverage", "Page").map(small)),
  ..for (at, turbine) in data.turbines.enumerate() {
    let start = label("turbine-" + str(at))
    (
      wrapping(11, strong(turbine.name)), condition(turbine.condition), str(turbine.defects.len()),
      [#turbine.status #if turbine.unusual > 0 [\ #text(8pt, tones.doubt)[*Needs review*]]],
      if turbine.has_pages { context link(start, str(locate(start).page())) } else [–],
    )
  },
)

#for (at, turbine) in data.turbines.enumerate().filter(((_, it)) => it.has_pages) {
  set page(header: header(turbine.name, turbine.flown))
  [#heading(turbine.name) #label("turbine-" + str(at))]
  par(small(turbine.about))
  condition(turbine.condition, side: 10mm)
  notes(turbine.notes)
  cards([Strong unusual spots: look at these first], turbine.strong)
  if turbine.diagram != none { diagram(turbine.diagram) }
  cards([Defects], turbine.defects)
  cards([Unusual spots to review], turbine.weak)
  if turbine.refly != () {
    heading(level: 2)[Fly again]
    table(columns: (45mm, 1fr, 60mm), table.header(..("Where", "Why", "Photo").map(small)), ..turbine.refly.flatten())
  }
}
