<testsuites><testsuite name="s" failures="1">
<testcase name="a" classname="A" file="a.rb" status="run"/>
<testcase name="b"><failure type="AssertionError"><![CDATA[1 < 2]]></failure></testcase>
<testcase name="c"><error message="a &amp; b"/></testcase>
<testcase name="d"><skipped type="todo"/></testcase>
</testsuite></testsuites>
