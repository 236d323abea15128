"""Scrapy with its own defaults, apart from the limit, writing the same JSON lines."""
import os
import sys
from urllib.parse import quote

import scrapy
from scrapy.crawler import CrawlerProcess

list_path, output_path, limit = sys.argv[1], sys.argv[2], int(sys.argv[3])


class Pages(scrapy.Spider):
    name = "pages"

    def start_requests(self):
        api = os.environ["SCRAPEUNBLOCKER_BASE_URL"] + "/getPageSource?url="
        headers = {"x-scrapeunblocker-key": os.environ["SCRAPEUNBLOCKER_KEY"]}
        for url in map(str.strip, open(list_path)):
            yield scrapy.Request(api + quote(url, safe=""), method="POST", headers=headers, cb_kwargs={"url": url})

    def parse(self, response, url):
        yield {"url": url, "ok": True, "status": response.status, "attempts": 1, "body": response.text}


process = CrawlerProcess({
    "CONCURRENT_REQUESTS": limit,
    "CONCURRENT_REQUESTS_PER_DOMAIN": limit,
    "FEEDS": {output_path: {"format": "jsonlines"}},
    "LOG_LEVEL": "ERROR",
    "TELNETCONSOLE_ENABLED": False,
})
process.crawl(Pages)
process.start()
