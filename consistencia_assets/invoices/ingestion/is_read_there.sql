-- Whether the document's index can make the pair present. Nobody looks for an RFC's invoice in another RFC's own index.
own.rfc IS NOT NULL OR document.index_name NOT IN UNNEST(@exclusive)
