-- Stands for the index of the row's RFC: that RFC, or '' for the shared index.
IF(rfc IN UNNEST(@dedicated_rfcs), rfc, '')
