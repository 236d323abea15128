-- The pages with which a site refuses a request. Those of the vendors are imitations that carry their known signs.

local html = require "su.sim.html"

---@class su.sim.RefusalPage
---@field status integer
---@field body string
---@field headers? table<string, string>
---@field lasting? boolean it says what the site always needs, so it is never a passing block
---@field sensor? string what the vendor adds to good pages, and is no sign of a block

---@type table<string, su.sim.RefusalPage>
local PAGES = {
  error = { status = 403, body = html.document("Forbidden", "<h1>403 Forbidden</h1>\n") },
  shell = {
    status = 200,
    body = html.document("Shop", [[
<noscript>This shop needs JavaScript.</noscript>
<div id="root"></div>
<script src="/assets/app.js"></script>
]]),
  },
  homemade = {
    status = 200,
    body = html.document("Sorry", [[
<h1>We cannot show you this just now</h1>
<p>A great many visits have come from your network today, more than our small shop can look after. Please come back
a little later. If you are a customer and this keeps happening, write to us and say what you were looking for, and
somebody will put it right on the next working day.</p>
]]),
  },
  cloudflare = {
    status = 403,
    headers = { ["cf-mitigated"] = "challenge" },
    body = html.document("Just a moment...", [[
<p>Your browser is being checked.</p>
<script>window._cf_chl_opt = { cType: "managed" };</script>
<script src="/cdn-cgi/challenge-platform/h/b/orchestrate/chl_page/v1"></script>
]]),
    sensor = '<script src="/cdn-cgi/challenge-platform/scripts/jsd/main.js"></script>\n',
  },
  datadome = {
    status = 403,
    headers = { ["x-dd-b"] = "1", ["x-datadome"] = "protected" },
    body = html.document("Shop", [[
<p id="cmsg">Turn JavaScript on to go further.</p>
<script>var dd={"rt":"c","host":"geo.captcha-delivery.com"}</script>
<script src="https://ct.captcha-delivery.com/c.js"></script>
]]),
    sensor = '<script src="https://js.datadome.co/tags.js"></script>\n',
  },
  perimeterx = {
    status = 403,
    body = html.document("Are you a person?", [[
<div id="px-captcha"></div>
<script src="https://captcha.px-cdn.net/PXsim/captcha.js"></script>
]]),
    sensor = '<script>window._pxAppId = "PXsim";</script>\n',
  },
  akamai = {
    status = 403,
    body = html.document("Access Denied", [[
<h1>Access Denied</h1>
<p>Reference #18.5150.1</p>
<p>https&#58;&#47;&#47;errors&#46;edgesuite&#46;net&#47;18&#46;5150&#46;1</p>
]]),
    sensor = '<script>bazadebezolkohpepadr = "5150";</script>\n',
  },
  imperva = {
    status = 200,
    body = html.document("Shop", [[
<iframe src="/_Incapsula_Resource?incident_id=5150">Incapsula incident ID: 5150</iframe>
]]),
  },
  aws = {
    status = 202,
    headers = { ["x-amzn-waf-action"] = "challenge" },
    body = html.document("Shop", [[
<script>window.awsWafCookieDomainList = []; window.gokuProps = { key: "sim" };</script>
<div id="challenge-container"></div>
]]),
  },
  anubis = {
    status = 200,
    body = html.document("One moment", [[
<script id="anubis_challenge" type="application/json">{ "difficulty": 4 }</script>
<script src="/.within.website/x/cmd/anubis/static/js/main.mjs"></script>
]]),
  },
}

local refusals = {
  PAGES = PAGES,
  VENDORS = { "cloudflare", "datadome", "perimeterx", "akamai", "imperva", "aws", "anubis" },
}

refusals.NAMES = { "error", "shell", "homemade", "challenge", table.unpack(refusals.VENDORS) }

---@param name string
---@param page su.sim.RefusalPage
function refusals.add(name, page)
  PAGES[name] = page
  table.insert(refusals.NAMES, name)
end

return refusals
