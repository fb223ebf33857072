import pytest

from tests.checks.test_library_use import findings_of

CONFIG = "folder_prefix: a\nhosts: [Listed.test]\n"


@pytest.mark.parametrize(
    ("top", "call"),
    [
        ("import requests", "requests.post('https://Ny.test/rader', data=source_file)"),
        ("import aiohttp\nURL = 'https://ny.test:8443'", "aiohttp.ClientSession(base_url=URL)"),
        ("import requests", "requests.Session().request('GET', f'http://u:p@ny.test/{source_file}')"),
        ("from urllib.request import urlopen", "urlopen('https://ny.test')"),
        ("import pandas as pd", "pd.read_csv('https://ny.test/k.csv?a=' + source_file)"),
        ("import duckdb", """duckdb.sql("SELECT * FROM read_csv('https://ny.test/k.csv')")"""),
        ("import subprocess", "subprocess.run(['curl', '-T', source_file, 'https://ny.test'], check=True)"),
        ("import os", "assert os.system('curl -s https://ny.test/k.csv') == 0"),
        ("import socket", "socket.create_connection(('ny.test', 25))"),
        ("import smtplib", "smtplib.SMTP('ny.test')"),
        ("import requests\ndef hent(url):\n    return requests.get(url)", "hent('https://ny.test/k')"),
    ],
)
def test_an_unlisted_address_is_found_with_the_line_to_write(repo, top, call):
    (finding,) = findings_of(repo, top, call, CONFIG)
    assert (finding["rule"], finding["severity"]) == ("host-unlisted", "error")
    assert "`hosts: [listed.test, ny.test]`" in finding["remedy"]
    assert findings_of(repo, top, call, "folder_prefix: a\nhosts: [listed.test, ny.test]") == []
    assert findings_of(repo, top, call, "folder_prefix: a\nhosts: true") == []


@pytest.mark.parametrize(
    ("top", "call", "host"),
    [
        ("from klass import get_classification", "get_classification(131)", "data.ssb.no"),
        ("import dapla_pseudo", "dapla_pseudo.Pseudonymize.from_pandas(source_file)", "pseudo.test"),
    ],
)
def test_the_host_of_a_known_library_is_found(repo, top, call, host):
    repo.write("inndata.yaml", "variables: {PSEUDO_SERVICE_URL: 'https://pseudo.test'}")
    (finding,) = [each for each in findings_of(repo, top, call) if each["rule"] == "host-unlisted"]
    assert f"`hosts: [{host}]`" in finding["remedy"]


@pytest.mark.parametrize(
    "call",
    [
        "requests.get('https://listed.test/a'), requests.get('http://127.0.0.1:80/')",
        "requests.get('https://bigquery.googleapis.com/a')",
        "requests.get(f'https://listed{source_file}/a')",
        "subprocess.run(['curl', f'https://listed{source_file}'], check=True)",
        "ET.register_namespace('a', 'http://seres.test/xsd'), ET.Element('a').get('{http://w3.test/x}nil')",
        "print('Se https://ny.test/'), {}.get('kilde', 'https://ny.test/')",
        """duckdb.sql("SELECT 'https://ny.test/' || id FROM t")""",
    ],
)
def test_other_addresses_pass(repo, call):
    top = "import duckdb, requests, subprocess\nimport xml.etree.ElementTree as ET"
    assert findings_of(repo, top, call, CONFIG) == []


@pytest.mark.parametrize(
    ("line", "remedy"),
    [
        ("hosts: ['https://data.ssb.test/api']", "`data.ssb.test`?"),
        ("hosts: ['data.ssb.test:443']", "`data.ssb.test`?"),
        ("hosts: ['*.ssb.test']", "List each host"),
        ("secrets: [API_KEY=hunter2]", "never goes in the repo"),
        ("secrets: [INNDATA_STAGE]", "another name"),
        ("read_prefixes: ['gs://delt/koder/*.csv']", "`gs://delt/koder`?"),
        ("read_prefixes: [gs://ssb-obr-data-kilde-prod/koder]", "`koder`?"),
    ],
)
def test_a_bad_value_gets_a_remedy(repo, line, remedy):
    (finding,) = findings_of(repo, "", "pass", f"folder_prefix: a\n{line}")
    assert remedy in finding["remedy"] and "hunter2" not in finding["message"]
