-- Pages for the benchmarks that parse: those in the folder $SU_BENCH_PAGES, or else generated ones like a shop's.
local json = require "su.json"
local servers = require "spec.support.servers"
local system = require "spec.support.system"

local GENERATED_PAGES = 20

local CARD = [[
      <li class="grid__item product-card product-card--standard" data-product-id="$id" data-position="$id">
        <a class="product-card__link full-unstyled-link" href="/products/mug-$id?variant=$id&amp;ref=related">
          <img class="product-card__image lazyload" alt="Stoneware mug no. $id" width="533" height="533"
               srcset="/cdn/files/mug-$id.jpg?v=1712345678&amp;width=165 165w, /cdn/files/mug-$id.jpg?width=533 533w">
        </a>
        <!-- card $id -->
        <div class="product-card__content">
          <h3 class="product-card__heading h5">Stoneware mug no. $id – glazed by hand</h3>
          <div class="price price--on-sale"><span class="visually-hidden">Price</span> <b>€$id.90</b></div>
          <button type="button" class="button button--secondary" aria-label="Add to the basket">
            <svg viewBox="0 0 10 6" aria-hidden="true"><path d="M9.35.65a.5.5 0 00-.7 0L5 4.29 1.35.65z"/></svg>
          </button>
        </div>
      </li>
]]

-- About 600 KB, of which nearly half is script and style, as on real shops' pages.
local function generate(number)
  local rules, variants, cards = {}, {}, {}
  for id = 1, 800 do
    rules[id] = (".section-%d .grid__item > a:hover{margin:0 auto;color:rgba(18,18,18,.75)}"):format(id)
  end
  for id = 1, 1400 do
    variants[id] = { id = number * 10000 + id, title = "Mug – blue", price = 1290, image = "/cdn/files/mug.jpg?v=171",
      description = "<p>Thrown on the wheel, and fired twice.</p>" }
  end
  for id = 1, 340 do
    cards[id] = CARD:gsub("%$id", id)
  end
  return ([[<!DOCTYPE html><html lang="en"><head><meta charset="utf-8"><title>Mug %d</title><style>%s</style>
<script type="application/json">%s</script></head><body><h1>Mug %d</h1><ul class="grid">
%s</ul></body></html>]]):format(number, table.concat(rules), json.encode(variants), number, table.concat(cards))
end

local pages = {}

-- Returns a folder of the pages, and their names.
function pages.folder()
  local folder = system.path()
  system.check { "mkdir", folder }
  if os.getenv("SU_BENCH_PAGES") then
    system.check { "sh", "-c", 'cp "$0"/*.html* "$1" && find "$1" -name "*.gz" -exec gunzip {} +',
      os.getenv("SU_BENCH_PAGES"), folder }
  else
    for number = 1, GENERATED_PAGES do
      system.check { "mv", system.write(nil, generate(number)), ("%s/%d.html"):format(folder, number) }
    end
  end
  local names = {}
  for name in system.check({ "ls", folder }):gmatch("[^\n]+") do
    names[#names + 1] = name
  end
  return folder, names
end

-- Returns an API behind TLS that serves the pages, a file with `count` of their URLs, and their mean size in words.
function pages.serve(settings, count)
  local urls, folder, names = {}, pages.folder()
  for index = 1, count do
    urls[index] = ("https://site.test/%s?copy=%d\n"):format(names[index % #names + 1], index)
  end
  local megabytes = tonumber(system.check { "sh", "-c", 'cat "$0"/* | wc -c', folder }) / 1e6
  local api = servers.tls(servers.sim(settings, { "--pages", folder }))
  return api, system.write(nil, table.concat(urls)), ("%.0f KB"):format(1000 * megabytes / #names)
end

return pages
