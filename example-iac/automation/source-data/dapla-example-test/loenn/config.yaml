# yaml-language-server: $schema=../../../../../schemas/config.schema.json
folder_prefix: skatt/loenn
include: ["lonn_{period}*.csv"]
expect: {every: month, within_days: 15, from: 2026-01, until: 2026-04}

tables:
  loenn:
    folder: loenn/inndata
    key: [fnr, orgnr]
    columns:
      fnr: {type: identity_number, required: true, pseudonymise: true}
      orgnr: {type: text, pattern: "[0-9]{9}"}
      kommune: text
      loenn: {type: integer, from: [loenn, Lønn], minimum: 0, description: Kroner før skatt}
