"""What every stage uses: columns, time, quantities, packing, limits and caches."""
