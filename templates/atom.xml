<?xml version="1.0" encoding="utf-8"?>
<feed xmlns="http://www.w3.org/2005/Atom">
  <id>{url}</id>
  <title>The kubernetes mixin for Porter</title>
  <author><name>The kubernetes mixin's authors</name></author>
  <updated>{updated}</updated>
  <category term="kubernetes"/>
  <entry>
    <id>{url}/{version}</id>
    <title>kubernetes {version}</title>
    <updated>{updated}</updated>
    <category term="kubernetes"/>
    <content>{version}</content>
    <link rel="download" href="{url}/{version}/{file}"/>
  </entry>
</feed>
