"""Files to and from NumPy and GeoPandas: CRS, nodata, units, windows, atomic writes and the index store."""
