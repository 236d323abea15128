--- The paid APIs that come with su-lua, each a file in providers/. A client that names none takes the first whose key
--- is set.
---@type string[]
return { "scrapeunblocker", "zenrows", "scrapingbee", "scraperapi", "scrapfly" }
