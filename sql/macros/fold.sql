-- A text in which each of some letters gives way to its form. Tabs part the forms.
CREATE OR REPLACE MACRO stored.fold(text, letters, forms) AS
list_aggregate(
    [
        coalesce(string_split(forms, chr(9))[instr(letters, letter)], letter)
        FOR letter IN string_split(text, '')
    ],
    'string_agg',
    ''
)
